"""Loops. Lanes that finish, or break, wait at the loop's end until the last has done so."""

import ast
import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gpulab.simt.compiler import syntax
from gpulab.simt.compiler.flow import Edge, Fact, Facts, Junction
from gpulab.simt.compiler.iterables import iterable
from gpulab.simt.compiler.scope import Code, Loop, Run, Scope, compile_statement
from gpulab.simt.compiler.statements import arrive, assign, in_order, leave, nothing
from gpulab.simt.compiler.types import INT64, is_number
from gpulab.simt.runtime.lanes import Value
from gpulab.simt.runtime.machine import Machine, OutOfSteps
from gpulab.simt.runtime.sites import Cost, Doubt, Site
from gpulab.simt.runtime.views import range_length

_CONTROL_OPS = 4
"""A turn's count, test and jump. Numba's range keeps them even where the loop is unrolled."""
_UNROLLED_FULLY = 32
_UNROLLED_TURNS = 16
"""The turns of an innermost `while i < n: ...; i += step` that share one count, test and jump."""
_GUESSED_TURNS = 256
"""Without its data, a loop that data ends may never end. After this many turns, a dry run leaves
it, or takes it to run until its counter ends it."""

_Top = Callable[[], tuple[Code | None, Run]]
"""Compiles the start of a turn: the loop's test, if any, and whatever comes before the body."""
_Skip = Callable[[Machine, "_Compiled"], None]


@dataclass(slots=True)
class _Compiled:
    """A loop whose variables have settled on their types."""

    entry: Edge
    test: Code | None
    finish: Edge | None
    cost: Cost
    body: Run
    back: Edge | None
    site: Site
    ending: Run = nothing

    def keep(self, machine: Machine, test: Value) -> bool:
        """Send the lanes that fail `test` to the end. Returns whether any are left."""
        staying, leaving = machine.lanes.split(test)
        if leaving and self.finish:
            self.finish.send(machine, leaving, dict(machine.variables))
        machine.running = staying is not None
        machine.lanes = staying or machine.lanes
        return machine.running

    def turn(self, machine: Machine) -> bool:
        """Run the body once. Returns whether any lanes are still in the loop."""
        machine.spend(self.cost)
        self.body(machine)
        if self.back:
            self.back.take(machine)
        self.entry.junction.resume(machine)
        return machine.running

    @contextmanager
    def running(self, machine: Machine) -> Iterator[None]:
        self.entry.take(machine)
        self.entry.junction.resume(machine)
        began = machine.steps
        try:
            yield
        except OutOfSteps as stop:
            stop.blame(self.cost.line, machine.steps - began)
            raise
        self.ending(machine)


def _compile(scope: Scope, node: ast.For | ast.While, top: _Top, unsure: set[str]) -> _Compiled:
    """Compile the body again and again, until what comes round the loop adds nothing new.

    A dry run that skips turns loses track of the variables in `unsure`.
    """
    outer_doubt, outside = scope.doubt, scope.facts
    carried: Facts = {}
    while True:
        head = scope.junction(node, repeats=True)
        head.facts.update(carried)
        entry = head.edge(outside)
        assumed = dict(head.facts), scope.doubt
        changing = syntax.names_assigned(node)
        context = Loop(node, head, scope.junction(node), Cost(scope.line), changing)
        finished = scope.junction(node, repeats=bool(node.orelse))
        loop = _compile_turn(scope, context, top, entry, finished)
        carried = {
            name: fact.merge(Fact(fact.type, Doubt.SKIPPED_TURNS)) if name in unsure else fact
            for name, fact in head.facts.items()
        }
        if (carried, scope.doubt) == assumed:
            break
    head.close()
    scope.cost.absorb(context.before)
    loop.ending = _ending(scope, node, finished, context.end)
    if not syntax.contains([node], ast.Return, ast.Raise):
        scope.doubt = outer_doubt
    return loop


def _compile_turn(
    scope: Scope, context: Loop, top: _Top, entry: Edge, finished: Junction
) -> _Compiled:
    scope.facts, scope.reachable = dict(context.head.facts), True
    scope.forget_loads()
    scope.loops.append(context)
    with scope.costing(Cost(scope.line, steps=3)) as cost:
        test, start = top()
    finish = None
    if test is None:
        finish = finished.edge(context.head.facts)
    elif not test.constant:
        finish, scope.doubt = finished.edge(scope.facts), max(scope.doubt, test.doubt)
    body = in_order(start, scope.block(context.node.body))
    back = leave(scope, context.head)
    scope.loops.pop()
    return _Compiled(entry, test, finish, cost, body, back, scope.site())


def _ending(scope: Scope, node: ast.For | ast.While, finished: Junction, end: Junction) -> Run:
    arrive(scope, finished)
    otherwise = scope.block(node.orelse)
    edge = leave(scope, end)
    arrive(scope, end)
    scope.forget_loads()

    def run(machine: Machine) -> None:
        finished.resume(machine)
        if machine.running:
            otherwise(machine)
        if edge:
            edge.take(machine)
        end.resume(machine)

    return run


@compile_statement.register
def _for(node: ast.For, scope: Scope) -> Run:
    key = object()
    with scope.costing(Cost(scope.line)) as fetching:
        items = iterable(scope, node.iter, Code(INT64, lambda machine: machine.variables[key]))
    with scope.under(items.count.doubt, lasting=syntax.contains([node], ast.Return, ast.Raise)):
        unsure = syntax.names_assigned(*node.body)
        loop = _compile(scope, node, lambda: (None, assign(scope, node.target, items.item)), unsure)
    stops_early = syntax.contains(node.body, ast.Break, ast.Return)
    if stops_early or items.count.constant is None or items.count.constant > _UNROLLED_FULLY:
        loop.cost.integer_ops += _CONTROL_OPS
    loop.cost.steps += fetching.steps
    scope.cost.absorb(fetching)

    def run(machine: Machine) -> None:
        count, done = items.count.run(machine), 0
        skips = not stops_early or (machine.dry_run and loop.site.doubt == Doubt.DATA)
        with loop.running(machine):
            while machine.running and loop.keep(machine, count > done):
                stop = int(machine.lanes.narrow(count).min())
                for turn in (machine.turns if skips else range)(done, stop):
                    machine.variables[key] = np.int64(turn)
                    if not loop.turn(machine):
                        break
                done = stop

    return run


@compile_statement.register
def _while(node: ast.While, scope: Scope) -> Run:
    counter = syntax.loop_counter(node)
    skip_ahead = _skipper(scope, counter) if counter else None
    counted, unsure = None, set[str]()
    if counter and not counter.stops_early:
        counted, unsure = skip_ahead, syntax.names_assigned(*node.body) - {counter.name}
    earlier = scope.findings.swaps
    loop = _compile(
        scope, node, lambda: (scope.truth(scope.expression(node.test)), nothing), unsure
    )
    if scope.findings.swaps > earlier:
        scope.findings.features.add("spin")
    if counted and not syntax.contains(node.body, ast.For, ast.While):
        # Less one, since the step has been charged to its own line.
        loop.cost.integer_ops = _CONTROL_OPS / _UNROLLED_TURNS - 1
    else:
        loop.cost.integer_ops += 1
    loop.cost.steps += 5
    return functools.partial(_run_while, loop, counted, skip_ahead)


def _run_while(
    loop: _Compiled, at_once: _Skip | None, when_guessing: _Skip | None, machine: Machine
) -> None:
    test = loop.test.run if loop.test else nothing
    with loop.running(machine):
        if at_once and machine.sampling and loop.keep(machine, test(machine)):
            at_once(machine, loop)
        for turn in itertools.count():
            guessing = turn >= _GUESSED_TURNS and not machine.knows(loop.site)
            if guessing and when_guessing and machine.running:
                when_guessing(machine, loop)
            if not machine.running or not loop.keep(machine, not guessing and test(machine)):
                break
            loop.turn(machine)


def _skipper(scope: Scope, counter: syntax.LoopCounter) -> _Skip | None:
    """For `while i < n: ...; i += step`, runs the turns that the counter allows, as `for` would."""
    name = counter.name
    if name not in scope.facts:
        return None
    with scope.costing(Cost(scope.line)):
        bound, step = scope.expression(counter.bound), scope.expression(counter.step)
    whole = all(is_number(kind, "i") for kind in (scope.facts[name].type, bound.type, step.type))
    if not whole or Doubt.DATA in (bound.doubt, step.doubt):
        return None

    def skip_ahead(machine: Machine, loop: _Compiled) -> None:
        first, stride = machine.variables[name], step.run(machine) * np.int64(counter.sign)
        count = machine.lanes.narrow(range_length(first, bound.run(machine), stride)).min()
        for turn in machine.turns(0, int(count)):
            machine.variables[name] = first + stride * np.int64(turn)
            if not loop.turn(machine):
                break

    return skip_ahead


@compile_statement.register(ast.Break)
@compile_statement.register(ast.Continue)
def _jump(node: ast.Break | ast.Continue, scope: Scope) -> Run:
    loop = scope.loops[-1]
    scope.reachable = False
    return (loop.end if isinstance(node, ast.Break) else loop.head).edge(scope.facts).take
