"""`for` loops: each lane's count of iterations is known as the loop starts."""

import ast
import functools
from contextlib import closing

import numpy as np

from gpulab.simt.numba.compiler import instructions, machine_code, syntax, trip_counts
from gpulab.simt.numba.compiler.code import Code, temporary
from gpulab.simt.numba.compiler.inlining import Closure
from gpulab.simt.numba.compiler.iterables import iterable
from gpulab.simt.numba.compiler.loops import compile_loop
from gpulab.simt.numba.compiler.optimizer import Unrolling
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.statements import assign
from gpulab.simt.numba.compiler.types import INT64
from gpulab.simt.runtime import trends
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, StatementCost

_ZERO = np.int64(0)
"""Adding to this is several times faster than calling `np.int64`."""
_UNROLLED_FULLY = 32
_MOST_SORTED = 128


def compile_for(node: ast.For, scope: Scope) -> Closure:
    key = object()
    with scope.costing(StatementCost(scope.line)) as fetching:
        items = iterable(scope, node.iter, Code(INT64, temporary(key)))
    stops_early, length = syntax.contains(node.body, ast.Break, ast.Return), items.count.constant
    unrolled = length if length and length <= _UNROLLED_FULLY and not stops_early else 0
    unrolling = Unrolling() if stops_early else trip_counts.unrolling_of_for(scope, node, length)
    with scope.under(
        items.count.dependence, lasting=syntax.contains([node], ast.Return, ast.Raise)
    ):
        carried_names = syntax.names_assigned(*node.body)
        loop = compile_loop(
            scope,
            node,
            lambda: (None, assign(scope, node.target, items.item)),
            carried_names,
            unrolling,
        )
    if not unrolling.copies:
        name = instructions.range_name(scope, node, length)
        scope.issue(f"{name} start")
        machine_code.add(loop.cost, f"{name} iteration", 1)
    loop.cost.plain_control_ops += instructions.PLAIN_ITERATION * (not unrolled)
    loop.cost.steps += fetching.steps
    scope.cost.absorb(fetching)
    group = instructions.copies_of(node, unrolling)
    triangular = not stops_early and _is_triangular(node)
    varying, sorts = _branches_on_counter(node), not scope.loops and _sorts(node)

    def run(machine: SimtMachine) -> None:
        count, done = machine.lanes.narrow(items.count.run(machine)), 0
        iterations = machine.open_iterations if stops_early else machine.iterations
        if not stops_early and varying:
            iterations = functools.partial(trends.in_stretches, machine)
        if stops_early and machine.guesses_memory and loop.site.dependence == Dependence.MEMORY:
            iterations = functools.partial(trends.while_lanes_leave, machine)
        with loop.running(machine) as progress:
            progress.count = int(machine.lanes.compress(count).max())
            if sorts and progress.count <= _MOST_SORTED:
                iterations = machine.open_iterations
            if machine.counter and loop.leftover.stalls:
                times = machine.times * (max(progress.count, 0) % group)
                machine.counter.statement(loop.leftover, machine.lanes, times)
            while machine.running and loop.keep(machine, count > done):
                stop = int(machine.lanes.compress(count).min())
                if not stops_early and (half := trends.half_stretch(machine, done, stop, count)):
                    stop = done + 2 * half
                    loop.keep(machine, count >= done + half)
                    turns = trends.doubled(machine, iterations(done, done + half))
                else:
                    turns = iterations(done, stop)
                with closing(trends.followed(machine, turns) if triangular else turns) as numbers:
                    for iteration in numbers:
                        machine.variables[key], progress.done = _ZERO + iteration, iteration
                        if not loop.iteration(machine):
                            break
                done = stop

    return run


def _is_triangular(node: ast.For) -> bool:
    """Whether the length of a loop inside it depends on its counter."""
    inner = (part for statement in node.body for part in ast.walk(statement))
    heads = [part.iter for part in inner if isinstance(part, ast.For)]
    return bool(syntax.names_assigned(node.target) & syntax.names_read(*heads))


def _sorts(node: ast.For) -> bool:
    """Whether a `while` loop inside it changes an array that its own test reads.

    Then a turn's length depends on all the turns before it, so a sample can skip none.
    """
    for inner in (part for part in ast.walk(node) if isinstance(part, ast.While)):
        for part in ast.walk(inner):
            match part:
                case ast.Subscript(ast.Name(name), ctx=ast.Store()):
                    if name in syntax.names_read(inner.test):
                        return True
    return False


def _branches_on_counter(node: ast.For) -> bool:
    """Whether its body tests if its counter, or a formula in that, has passed some bound."""
    names = set(syntax.names_assigned(node.target))
    for statement in node.body:
        match statement:
            case ast.Assign(_, value) if not syntax.loads(value) and names & syntax.names_read(
                value
            ):
                names |= syntax.names_assigned(statement)
            case ast.If(test) if not syntax.loads(test) and names & syntax.names_read(test):
                return syntax.contains([test], ast.Lt, ast.LtE, ast.Gt, ast.GtE)
    return False
