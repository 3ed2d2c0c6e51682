"""Runs code that may wait for another thread, as at a lock, on one lane at a time."""

import itertools
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from gpulab.simt.numba.compiler.flow import JoinPoint, SymbolTable, narrowed
from gpulab.simt.numba.compiler.inlining import Statement, StatementList
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import StatementCost


class CompiledStatement(NamedTuple):
    statement: Statement
    features: Set[str]
    symbols: SymbolTable
    """What is known once it has run."""


def with_critical_sections(compiled: Sequence[CompiledStatement]) -> Iterator[Statement]:
    """The statements, with each stretch that waits, between barriers and shuffles, made one."""
    together = {"collective", "grid_sync"}
    for apart, group in itertools.groupby(compiled, lambda each: not each.features & together):
        stretch = list(group)
        if apart and any("wait" in each.features for each in stretch):
            yield _critical_section(stretch)
        else:
            yield from (each.statement for each in stretch)


def _critical_section(stretch: list[CompiledStatement]) -> Statement:
    block, symbols = StatementList([each.statement for each in stretch]), stretch[-1].symbols
    end = JoinPoint(set(symbols))
    edge = end.edge(symbols)
    end.close()

    def run(machine: SimtMachine) -> None:
        if not machine.lane_order or machine.lanes.alone:
            block.run(machine)
            return
        variables = machine.variables
        for lane in machine.lanes.one_by_one(machine.lane_order):
            machine.lanes, machine.variables, machine.running = (
                lane,
                narrowed(lane, variables),
                True,
            )
            block.run(machine)
            edge.take(machine)
        end.resume(machine)

    return StatementCost(stretch[0].statement[0].line, steps=0), run
