"""A launch that can be stepped through: its error, if it has one, and any warp's steps."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from gpulab.errors import Culprit, KernelError, RaceError
from gpulab.leniency import always_raised
from gpulab.lines import SourceLine
from gpulab.simt.runtime.budget import current_budget, work_budget
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.errors import WorkBudgetError
from gpulab.simt.runtime.launcher import Launcher
from gpulab.simt.runtime.limits import WARP_THREADS, Dim3
from gpulab.simt.runtime.program import Program
from gpulab.simt.runtime.step_recorder import EnoughSteps, StepRecorder
from gpulab.simt.runtime.steps import WarpRecording

_KEPT_WARPS = 8


class StepPosition(NamedTuple):
    """A step of one warp, counted from 0, and the lane that matters there."""

    block: int
    warp: int
    step: int
    lane: int


class _NoTraffic(Counters):
    def access(self, *details: object, **more: object) -> None:
        """A recording has no use for the totals."""


def _error_of(launcher: Launcher, last: float = math.inf) -> KernelError | RaceError | None:
    """Run a launch, at least as far as block `last`."""
    try:
        with always_raised(), contextlib.suppress(EnoughSteps):
            launcher.run(_NoTraffic, exact=True, quiet=True, last=last)
    except (KernelError, RaceError) as error:
        error.__context__ = None  # It would keep the launch's memory alive.
        return error.with_traceback(None)
    return None


class Replay:
    """Runs a launch once to find its error, and once more for each warp that is asked for.

    Every run takes the same course. `new_args` gives each its own copy of the arguments.
    """

    def __init__(
        self,
        program: Program,
        grid: Dim3,
        block: Dim3,
        new_args: Callable[[], Sequence[object]],
        shared_bytes: int = 0,
    ) -> None:
        self.program, self.grid, self.block = program, grid, block
        self._new_args, self._shared_bytes, self._budget = new_args, shared_bytes, current_budget()
        self.warp = functools.lru_cache(_KEPT_WARPS)(self._record)
        launcher = Launcher(program, grid, block, new_args(), shared_bytes)
        self.error = error = _error_of(launcher)
        self._culprits: Sequence[Culprit] = ()
        if error and error.line:
            self._culprits = error.culprits or [launcher.machine.lanes.culprit(0, error.line)]

    def _record(self, block: int, warp: int) -> WarpRecording:
        guilty = [(each.block, each.thread // WARP_THREADS) for each in self._culprits[:1]]
        # A loop that used up the budget is too long to follow, and its first turns show it as well.
        to_fault = (block, warp) in guilty and not isinstance(self.error, WorkBudgetError)
        recorder = functools.partial(StepRecorder, self.program, block, warp, to_fault)
        launch = self.program, self.grid, self.block, self._new_args(), self._shared_bytes
        with work_budget(self._budget):
            launcher = Launcher(*launch, new_machine=recorder)
        last = math.inf if self.program.waits else block
        error = _error_of(launcher, last)
        return cast(StepRecorder, launcher.machine).recording(error)

    @functools.cached_property
    def fault(self) -> StepPosition | None:
        """Where the launch stopped, if its error names a thread."""
        if not self._culprits:
            return None
        block, (warp, lane) = (
            self._culprits[0].block,
            divmod(self._culprits[0].thread, WARP_THREADS),
        )
        return StepPosition(block, warp, len(self.warp(block, warp).steps) - 1, lane)

    @functools.cached_property
    def earlier_access(self) -> StepPosition | None:
        """The other access of a race, unless it lies beyond the cap."""
        if not self.fault or len(self._culprits) < 2:
            return None
        later = self.warp(*self.fault[:2]).steps[-1].accesses[-1]
        block, thread, line = self._culprits[1]
        warp, lane = divmod(thread, WARP_THREADS)
        wanted = line, later.space, later.addresses[self.fault.lane]
        for index, step in reversed(list(enumerate(self.warp(block, warp).steps))):
            if any((a.line, a.space, a.addresses.get(lane)) == wanted for a in step.accesses):
                return StepPosition(block, warp, index, lane)
        return None

    def listing(self, line: SourceLine) -> Sequence[SourceLine]:
        """The function that holds `line`, or that line alone if the program lists none."""
        for lines in self.program.debug.listings():
            if any(replace(each, text=each.text.strip()) == line for each in lines):
                return lines
        return [line]
