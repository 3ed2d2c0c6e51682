"""What `for` and `while` share. Lanes that finish, or break, wait at the end for the last."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gpulab.simt.numba.compiler import syntax
from gpulab.simt.numba.compiler.code import Code, StatementRules
from gpulab.simt.numba.compiler.flow import Edge, JoinPoint, VariableInfo, narrowed
from gpulab.simt.numba.compiler.inlining import Closure, StatementList
from gpulab.simt.numba.compiler.optimizer import Unrolling
from gpulab.simt.numba.compiler.scope import Loop, Scope
from gpulab.simt.numba.compiler.statements import arrive, leave, nothing
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.budget import SCALAR_STEP, LoopProgress
from gpulab.simt.runtime.machine import BudgetExhausted, SimtMachine
from gpulab.simt.runtime.sites import Dependence, Site, StatementCost

_Top = Callable[[], tuple[Code | None, Closure]]
"""Compiles the start of an iteration: the loop's test, if any, and what comes before the body."""


@dataclass(slots=True)
class CompiledLoop:
    """A loop whose variables have settled on their types."""

    entry: Edge
    test: Code | None
    finish: Edge | None
    cost: StatementCost
    body: StatementList
    back: Edge | None
    site: Site
    leftover: StatementCost
    ending: Closure = nothing

    def keep(self, machine: SimtMachine, test: Value) -> bool:
        """Send the lanes that fail `test` to the end. Returns whether any are left."""
        if test is np.True_:
            return True
        staying, leaving = machine.lanes.split(test)
        if leaving and self.finish:
            self.finish.send(machine, leaving, dict(machine.variables))
        machine.running = staying is not None
        machine.lanes = staying or machine.lanes
        return machine.running

    def iteration(self, machine: SimtMachine) -> bool:
        """Run the body once. Returns whether any lanes are still in the loop."""
        self.body.run(machine)
        if not self.back:
            self.entry.join_point.resume(machine)
        elif machine.waiting or self.back.converts:
            self.back.cross(machine)
        return machine.running

    @contextmanager
    def running(self, machine: SimtMachine) -> Iterator[LoopProgress]:
        self.entry.cross(machine)
        progress, outer_size = LoopProgress(machine.steps), machine.step_size
        machine.allowance.loops.append(progress)
        if outer_size != SCALAR_STEP and machine.lanes.alone:
            # As under `if cuda.grid(1) == 0:`. The loop then runs on scalars.
            machine.variables = narrowed(machine.lanes, machine.variables)
            machine.step_size = SCALAR_STEP
        try:
            yield progress
        except BudgetExhausted as stop:
            stop.blame(self.cost.line, machine.steps - progress.began)
            raise
        machine.step_size = outer_size
        machine.allowance.end_loop(machine.steps)
        self.ending(machine)


def compile_loop(
    scope: Scope,
    node: ast.For | ast.While,
    top: _Top,
    carried_names: set[str],
    unrolling: Unrolling,
) -> CompiledLoop:
    """Compile the body again and again, until what comes round the loop adds nothing new.

    The variables in `carried_names` depend on earlier iterations. An inner loop starts from what
    it settled on the last time, or each level of nesting would double the work.
    """
    outer_dependence, outside = scope.dependence, scope.symbols
    carried = scope.loop_symbols.get(node, {})
    while True:
        head = scope.join_point(node, repeats=True)
        head.symbols.update(carried)
        entry = head.edge(outside)
        assumed = dict(head.symbols), scope.dependence
        changing = syntax.names_assigned(node)
        before = StatementCost(scope.line)
        leftover = StatementCost(scope.line, steps=0)
        context = Loop(node, head, scope.join_point(node), before, changing, unrolling, leftover)
        finished = scope.join_point(node, repeats=bool(node.orelse))
        loop = _compile_iteration(scope, context, top, entry, finished)
        carried = {
            name: symbol.merge(VariableInfo(symbol.type, Dependence.LOOP_CARRIED))
            if name in carried_names
            else symbol
            for name, symbol in head.symbols.items()
        }
        if (carried, scope.dependence) == assumed:
            break
    scope.loop_symbols[node] = carried
    if not unrolling.copies:
        scope.info.rolled_loops.append(loop.cost)
    head.close()
    scope.cost.absorb(context.before)
    loop.ending = _ending(scope, node, finished, context.end)
    if not syntax.contains([node], ast.Return, ast.Raise):
        scope.dependence = outer_dependence
    return loop


def _compile_iteration(
    scope: Scope, context: Loop, top: _Top, entry: Edge, finished: JoinPoint
) -> CompiledLoop:
    scope.symbols, scope.reachable = dict(context.head.symbols), True
    scope.forget_loads()
    scope.loops.append(context)
    scope.optimizer.loops.append((context.changing, context.unrolling))
    scope.optimizer.forget(context.changing)
    non_negative = set(scope.optimizer.non_negative)
    with scope.costing(StatementCost(scope.line, steps=3)) as cost:
        test, start = top()
    # The compiler counts the turns of a counted loop, and so loses what its test would tell.
    if isinstance(context.node, ast.While) and not syntax.is_counted(context.node):
        scope.optimizer.learn(context.node.test, True)
    finish = None
    if test is None:
        finish = finished.edge(context.head.symbols)
    elif not test.constant:
        finish, scope.dependence = (
            finished.edge(scope.symbols),
            max(scope.dependence, test.dependence),
        )
    body = scope.statements(context.node.body, (cost, start))
    back = leave(scope, context.head)
    scope.loops.pop()
    scope.optimizer.loops.pop()
    scope.optimizer.non_negative = non_negative
    scope.optimizer.forget(context.changing)
    return CompiledLoop(entry, test, finish, cost, body, back, scope.site(), context.leftover)


def _ending(
    scope: Scope, node: ast.For | ast.While, finished: JoinPoint, end: JoinPoint
) -> Closure:
    arrive(scope, finished)
    otherwise = scope.block(node.orelse)
    edge = leave(scope, end)
    arrive(scope, end)
    scope.forget_loads()

    def run(machine: SimtMachine) -> None:
        finished.resume(machine)
        if machine.running:
            otherwise(machine)
        if edge:
            edge.take(machine)
        end.resume(machine)

    return run


def _jump(node: ast.Break | ast.Continue, scope: Scope) -> Closure:
    loop = scope.loops[-1]
    scope.reachable = False
    return (loop.end if isinstance(node, ast.Break) else loop.head).edge(scope.symbols).take


STATEMENTS: StatementRules = {ast.Break: _jump, ast.Continue: _jump}
