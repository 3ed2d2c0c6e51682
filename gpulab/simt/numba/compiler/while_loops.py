"""`while` loops: those that a counter ends run as `for` does, and others test at each turn."""

import ast
import functools
from collections.abc import Callable
from contextlib import closing

import numpy as np

from gpulab.simt.numba.compiler import guards, instructions, machine_code, syntax, trip_counts
from gpulab.simt.numba.compiler.code import StatementRules
from gpulab.simt.numba.compiler.inlining import Closure
from gpulab.simt.numba.compiler.loops import CompiledLoop, compile_loop
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.statements import nothing
from gpulab.simt.numba.compiler.types import is_number
from gpulab.simt.numba.views import range_length
from gpulab.simt.runtime import trends
from gpulab.simt.runtime.budget import LoopProgress
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, StatementCost

_UNROLLED_ITERATIONS = 16
"""So many of an innermost `while i < n: ...; i += step` share one count, test and jump."""
_GUESSED_ITERATIONS = 256
"""Without its data, a loop that data ends may never end. After this many iterations or more,
a sample leaves it, or takes it to run until its counter ends it."""

_Skip = Callable[[SimtMachine, CompiledLoop], None]


def _while(node: ast.While, scope: Scope) -> Closure:
    counter = syntax.loop_counter(node)
    skip_ahead = _skipper(scope, counter) if counter else None
    counted, carried_names = None, set[str]()
    unrolling = scope.optimizer.of_while(node)
    if counter and not counter.stops_early:
        counted, carried_names = skip_ahead, syntax.names_assigned(*node.body) - {counter.name}
        unrolling = trip_counts.unrolling_of_while(scope, node, counter)
    with scope.info.new_features() as features:
        loop = compile_loop(
            scope,
            node,
            lambda: (scope.truth(scope.expression(node.test)), nothing),
            carried_names,
            unrolling,
        )
        if "exchange" in features:
            features.add("contention")
        if not counted and (features & {"poll", "exchange"} or guards.polls(node)):
            features.add("wait")
    if counted and not syntax.contains(node.body, ast.For, ast.While):
        # Less one, since the step has been charged to its own line.
        loop.cost.integer_ops = -1
        loop.cost.issued_ops = loop.cost.alu_ops = 0  # The copies of its body share one test.
        if not unrolling.copies:
            name = instructions.while_name(unrolling)
            machine_code.add(loop.cost, f"{name} iteration", 1)
            machine_code.add(loop.cost, "+ int64", -1)
            scope.issue(f"{name} start")
        loop.cost.plain_control_ops = instructions.PLAIN_ITERATION / _UNROLLED_ITERATIONS
    else:
        loop.cost.issued_ops += not unrolling.copies
        loop.cost.jumps += not unrolling.copies
        loop.cost.plain_control_ops += 1
    loop.cost.steps += 5
    return functools.partial(_run_while, loop, counted, skip_ahead, "wait" in features)


def _run_while(
    loop: CompiledLoop,
    at_once: _Skip | None,
    when_guessing: _Skip | None,
    waits: bool,
    machine: SimtMachine,
) -> None:
    test, patience = loop.test.run if loop.test else nothing, trends.Patience(_GUESSED_ITERATIONS)
    with loop.running(machine):
        if at_once and loop.keep(machine, test(machine)):
            at_once(machine, loop)
        with closing(machine.open_iterations(0)) as numbers:
            for iteration in (
                machine.watch_for_stall(numbers) if waits and machine.may_stall else numbers
            ):
                if not machine.knows(loop.site) and patience.ends(iteration, machine):
                    if machine.counter and machine.running and not when_guessing:
                        machine.counter.guessed_loops = True
                    break
                if machine.counter and machine.running:
                    machine.note_statement(loop.cost)
                if not machine.running or not loop.keep(machine, test(machine)):
                    return
                loop.iteration(machine)
        if when_guessing and machine.running:
            when_guessing(machine, loop)
        if machine.running:
            loop.keep(machine, np.False_)


def _skipper(scope: Scope, counter: syntax.LoopCounter) -> _Skip | None:
    """For `while i < n: ...; i += step`, runs as far as the counter allows, as `for` would."""
    name = counter.name
    if name not in scope.symbols:
        return None
    with scope.costing(StatementCost(scope.line)):
        bound, step = scope.expression(counter.bound), scope.expression(counter.step)
    whole = all(is_number(kind, "i") for kind in (scope.symbols[name].type, bound.type, step.type))
    if not whole or Dependence.MEMORY in (bound.dependence, step.dependence):
        return None

    def skip_ahead(machine: SimtMachine, loop: CompiledLoop) -> None:
        first, stride = machine.variables[name], step.run(machine) * np.int64(counter.sign)
        count = machine.lanes.compress(range_length(first, bound.run(machine), stride)).min()
        progress = machine.allowance.loops[-1]
        progress.count = int(count)
        for iteration in machine.iterations(0, progress.count):
            machine.variables[name], progress.done = first + stride * iteration, iteration
            if not loop.iteration(machine):
                break
        machine.allowance.end_loop(machine.steps)
        machine.allowance.loops.append(LoopProgress(machine.steps))

    return skip_ahead


STATEMENTS: StatementRules = {ast.While: _while}
