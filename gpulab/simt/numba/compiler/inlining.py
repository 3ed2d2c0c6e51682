"""Turns a block that has run many times from a tree of closures into one Python function.

On scalars, calling a closure costs more than the operation in it. So the commonest closures carry
a template of what they do. Any other is called as it is.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import StatementCost

Closure = Callable[[SimtMachine], Value]
Statement = tuple[StatementCost, Closure]

_HOT_RUNS = 200
_DEEPEST = 20
"""Python's parser limits the nesting of brackets."""


class _Template(NamedTuple):
    text: str
    operands: tuple[Closure, ...]
    objects: dict[str, object]


def inlinable(run: Closure, text: str, *operands: Closure, **objects: object) -> Closure:
    """`run`, marked as equal to the Python `text`, a format string for the other arguments.

    The text may name `machine` and its `variables`, and must leave the same lanes running.
    """
    vars(run)["template"] = _Template(text, operands, objects)
    return run


def fixed(value: Value) -> Closure:
    return inlinable(lambda machine: value, "{value}", value=value)


class StatementList:
    """Statements that `run` runs in order, for as long as any lane is running."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements, self._runs = statements, 0
        self.run: Closure = self._interpret

    def _interpret(self, machine: SimtMachine) -> None:
        self._runs += 1
        if self._runs == _HOT_RUNS:
            self.run = _inline(self._statements)
        for cost, step in self._statements:
            machine.spend(cost)
            step(machine)
            if not machine.running:
                return


def _inline(statements: Sequence[Statement]) -> Closure:
    names: dict[str, Value] = {}

    def name(thing: object) -> str:
        names[label := f"_{len(names)}"] = thing
        return label

    def source(run: Closure, depth: int) -> str:
        template = getattr(run, "template", None)
        if not isinstance(template, _Template) or depth > _DEEPEST:
            return f"{name(run)}(machine)"
        operands = [source(operand, depth + 1) for operand in template.operands]
        return template.text.format(*operands, **{k: name(v) for k, v in template.objects.items()})

    lines = ["def run(machine):", "variables = machine.variables"]
    for cost, step in statements:
        lines += [
            f"machine.steps += {cost.steps} * machine.step_size",
            "if machine.counter or machine.steps > machine.allowance.limit:",
            f"    machine.tally({name(cost)})",
            source(step, 0),
        ]
        if not hasattr(step, "template"):  # It may be a branch or a jump.
            lines += "if not machine.running: return", "variables = machine.variables"
    exec("\n    ".join([*lines, "return"]), names)
    return names["run"]
