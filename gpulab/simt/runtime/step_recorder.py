"""A machine that records what one warp does. An ordinary launch has none of its work to do."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpulab.errors import KernelError, RaceError
from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.masks import ActiveMask, Numbers
from gpulab.simt.runtime.memory import Address
from gpulab.simt.runtime.program import Program
from gpulab.simt.runtime.shared_watch import SharedWatch
from gpulab.simt.runtime.sites import Site, StatementCost
from gpulab.simt.runtime.steps import (
    MOST_ACCESSES,
    MOST_STEPS,
    ByLane,
    StepAccess,
    WarpRecording,
    WarpStep,
)


class EnoughSteps(Exception):
    """The recording is full, so the rest of the launch need not run."""


@dataclass(slots=True)
class _Activation:
    """A function that is running, and the statement that it has begun."""

    statement: StatementCost
    lanes: ActiveMask
    registers: Mapping[Hashable, Any]
    exited: Numbers
    variables: dict[str, ByLane] = field(default_factory=dict)


class StepRecorder(SimtMachine):
    """Records a statement when the next one begins, since only then are its results known.

    It keeps each lane's variables itself, because a front end may drop those that are dead. It
    needs a launch that is counted exactly. If `to_fault`, it follows the warp beyond the cap.
    """

    def __init__(
        self, program: Program, block: int, warp: int, to_fault: bool, name: str, shared_bytes: int
    ) -> None:
        self._program, self._block, self._to_fault = program, block, to_fault
        self._threads = slice(warp * WARP_THREADS, (warp + 1) * WARP_THREADS)
        self._watching = self._capped = self._ended = self._barrier = False
        self._steps: list[WarpStep] = []
        self._stack: list[_Activation] = []
        self._accesses: list[StepAccess] = []
        self._access_count = 0
        self._stepped_over = 0
        """The depth of a call that stays on its caller's line, and so is part of that step."""
        super().__init__(name, shared_bytes)

    def begin(self, lanes: ActiveMask) -> None:
        self._end_block()
        super().begin(lanes)
        if len(rows := np.flatnonzero(self.batch.blocks == self._block)):
            self._watching, self._row = True, int(rows[0])
            self._shared = SharedWatch(self.batch, self._row)

    def recording(self, error: KernelError | RaceError | None) -> WarpRecording:
        """What was recorded, once the launch has ended. An error with no line is between blocks."""
        if not error or not error.line:
            self._end_block()
        elif self._watching and self._stack:
            self._record(finished=False, past_cap=True)
        return WarpRecording(tuple(self._steps), self._capped, bool(error) and not self._ended)

    def _end_block(self) -> None:
        if self._watching and self._stack:
            self._record(finished=True)
        self._ended, self._watching = self._ended or bool(self._stack), False

    @property
    def call_depth(self) -> int:
        return self._depth

    @call_depth.setter
    def call_depth(self, depth: int) -> None:
        self._depth = depth
        if depth < self._stepped_over:
            self._stepped_over = 0
        elif self._watching and depth + 1 < len(self._stack):
            self._record(finished=True)
            self._stack.pop()

    def tally(self, cost: StatementCost) -> None:
        self.note_statement(cost)
        super().tally(cost)

    def note_statement(self, cost: StatementCost) -> None:
        if self._capped and not self._to_fault and not self._program.waits:
            raise EnoughSteps  # A launch that waits may yet stall, and be run in another order.
        if not self._watching or self._stepped_over:
            return
        stack, begun = self._stack, _Activation(cost, self.lanes, self.variables, self.exited)
        if self._depth < len(stack):
            self._record(finished=True)
            begun.variables = stack.pop().variables
        elif stack and cost.line == stack[-1].statement.line:
            self._stepped_over = self._depth
            return
        else:
            if stack:
                self._record(finished=False)
            self._assign(begun, None)
        stack.append(begun)

    def note_barrier(self) -> None:
        self._barrier = self._watching and bool(self._in_warp(self.lanes.active).any())

    def note_access(self, site: Site, address: Address, value: Numbers | None) -> None:
        if not self._watching:
            return
        self._shared.confirm_write()
        if address.buffer.memory.space == "shared" and site.kind != "load":
            self._shared.expect_write(address, self.lanes)
        if lanes := self._lanes_of(self.lanes.active):
            access = self._describe(site, address, value, lanes)
            self._accesses = [*self._accesses[1 - MOST_ACCESSES :], access]
            self._access_count += 1

    def _describe(
        self, site: Site, address: Address, value: Numbers | None, lanes: list[int]
    ) -> StepAccess:
        buffer, memory = address.buffer, address.buffer.memory
        cells = self._in_warp(self.lanes.expand(self.lanes.per_lane(address.absolute())))[lanes]
        start = 0 if memory.space == "global" else self._in_warp(buffer.origin)[lanes]
        values = memory.read(address.item, cells) if value is None else self._in_warp(value)[lanes]
        indices = [self._in_warp(index).tolist() for index in address.indices]
        return StepAccess(
            site.line,
            site.text,
            memory.space,
            "atomic" if site.kind == "cas" else site.kind,
            id(memory),
            {lane: tuple(index[lane] for index in indices) for lane in lanes},
            dict(zip(lanes, ((cells - start) * memory.cell_bytes).tolist(), strict=True)),
            dict(zip(lanes, np.asarray(values), strict=True)),
        )

    def _record(self, *, finished: bool, past_cap: bool = False) -> None:
        """Make a step of the statement that has begun, if the warp has a lane in it."""
        top = self._stack[-1]
        if not past_cap:
            self._shared.confirm_write()
        assigned = self._assign(top, top.statement) if finished else ()
        if active := self._lanes_of(top.lanes.active):
            if len(self._steps) < MOST_STEPS or (past_cap and self._to_fault):
                self._append(self._step(top, active, assigned))
            else:
                self._capped, self._watching = True, self._to_fault
        self._accesses, self._access_count, self._barrier = [], 0, False

    def _step(self, top: _Activation, active: list[int], assigned: tuple[str, ...]) -> WarpStep:
        return WarpStep(
            top.statement.line,
            tuple(caller.statement.line for caller in self._stack[:-1]),
            tuple(active),
            tuple(self._lanes_of(top.exited)),
            dict(top.variables),
            assigned,
            tuple(self._accesses),
            self._access_count - len(self._accesses),
            self._shared.contents(),
            self._barrier,
        )

    def _append(self, step: WarpStep) -> None:
        """A line may be several statements, as a loop's first is. One that adds nothing goes."""
        last = self._steps[-1] if self._steps and not self._capped else None
        if not last or _place(last) != _place(step) or not (last.is_idle or step.is_idle):
            self._steps.append(step)
        elif last.is_idle:
            self._steps[-1] = step

    def _assign(self, function: _Activation, statement: StatementCost | None) -> tuple[str, ...]:
        """Take in what `statement` has assigned, or the parameters. Returns the numbers' names."""
        threads, names = np.flatnonzero(function.lanes.table[self._row]), []
        lanes = self._lanes_of(function.lanes.active)
        for name, value in self._program.debug.assigned(statement, function.registers).items():
            if isinstance(value, np.ndarray | np.generic):
                new = dict(zip(lanes, self._in_warp(value)[lanes], strict=True))
                if new:
                    function.variables[name] = {**function.variables.get(name, {}), **new}
                    names.append(name)
            elif len(threads) and (statement or not self._stack):
                self._shared.name(name, value, threads)
        return tuple(names)

    def _in_warp(self, value: Numbers) -> np.ndarray:
        return np.broadcast_to(value, self.batch.shape)[self._row, self._threads]

    def _lanes_of(self, mask: Numbers) -> list[int]:
        return np.flatnonzero(self._in_warp(mask)).tolist()


def _place(step: WarpStep) -> Hashable:
    return step.line, step.callers, step.active
