"""Everything that changes while a launch runs."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from gpulab.errors import KernelError
from gpulab.lines import SourceLine
from gpulab.simt.budget import STEP_THREADS
from gpulab.simt.flags import Flag, FlagKind
from gpulab.simt.runtime.counting import Counter
from gpulab.simt.runtime.lanes import Batch, Lanes, Value
from gpulab.simt.runtime.races import RaceChecker
from gpulab.simt.runtime.sites import Cost, Doubt, Site
from gpulab.simt.runtime.values import Either, View, blend

DYNAMIC_SHARED = "dynamic"
"""Among a batch's declared arrays, the one that the launch sizes."""

_SAMPLE_TURNS = 8
"""Enough for a thread that walks through float32 items to cross into a new sector."""


class OutOfSteps(Exception):
    """The budget ran out, with `thread` at `line`."""

    def __init__(self, line: SourceLine, thread: str) -> None:
        self.line, self.thread, self._steps = line, thread, 0.0

    def blame(self, loop: SourceLine, steps: float) -> None:
        """Called by each loop on the way out. The innermost that took most of the steps wins."""
        if steps > 2 * self._steps:
            self.line, self._steps = loop, steps


class Machine:
    """One launch. Compiled code is made of functions that take this and nothing else."""

    batch: Batch
    lanes: Lanes
    """The lanes on the path that is running. They mean nothing while `running` is false."""

    def __init__(
        self, name: str, shared_bytes: int, races: RaceChecker | None, *, dry_run: bool
    ) -> None:
        self.name, self.shared_bytes, self.races, self.dry_run = name, shared_bytes, races, dry_run
        self.counter: Counter | None = None
        self.sampling = False
        """Whether the counts are to be scaled up, and so need not be exact."""
        self.flags: dict[Hashable, Flag] = {}
        self.unknown: int = Doubt.DATA if dry_run else Doubt.DATA + 1
        """The least doubt that makes a value a guess."""
        self.times = 1.0
        """How many turns of the loops around it the present turn stands for."""
        self.steps = self.step_limit = 0.0
        self.lines_to_print = 0
        self.call_depth = 0

    def begin(self, lanes: Lanes, variables: dict[Any, Value]) -> None:
        """Put `lanes` at the top of the kernel."""
        self.batch, self.lanes, self.running = lanes.batch, lanes, True
        self.variables = variables
        self.waiting: dict[Any, tuple[Lanes, dict[Any, Value]]] = {}
        """The lanes that have reached each junction ahead, with their variables."""
        self.exited = np.zeros((1, 1), bool)
        self.declared: dict[Hashable, Any] = {}
        """The batch's shared, local and constant arrays."""
        self.step_size = 1 + lanes.batch.size / STEP_THREADS

    def spend(self, cost: Cost) -> None:
        self.steps += cost.steps * self.step_size
        if self.steps > self.step_limit:
            raise OutOfSteps(cost.line, self.lanes.name())
        if self.counter:
            self.counter.statements[cost] += self.lanes.warps * self.times

    def knows(self, site: Site) -> bool:
        """Whether the real launch is sure to do at `site` what this one is doing."""
        return site.doubt < self.unknown

    def error(self, line: SourceLine, message: str, entry: int = 0) -> KernelError:
        return KernelError(f"In {self.name}, {self.lanes.name(entry)} {message}\n  {line}")

    def fault(self, site: Site, message: str, entry: int = 0) -> None:
        """Raise, naming the thread at `entry`, unless a dry run may have come here by a guess."""
        if self.knows(site):
            raise self.error(site.line, message, entry)

    def flag(self, kind: FlagKind, site: Site, message: str, entry: int) -> None:
        if self.knows(site) and (kind, site.line) not in self.flags:
            text = f"{self.lanes.name(entry).capitalize()} {message}"
            self.flags[kind, site.line] = Flag(kind, site.line, text)

    def choose(self, test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Work out `yes` on the lanes where `test` holds, and `no` on the rest."""
        whole = self.lanes
        chosen, other = whole.split(test)
        if not chosen or not other:
            return yes() if chosen else no()
        self.lanes = chosen
        first = yes()
        self.lanes = other
        second = no()
        self.lanes = whole
        return blend(chosen.active, first, second)

    def with_view(self, view: View | Either, action: Callable[[View], Value]) -> Value:
        """Apply `action` to each array that a variable names, on the lanes where it does."""
        if isinstance(view, View):
            return action(view)
        return self.choose(
            view.mask,
            lambda: self.with_view(view.chosen, action),
            lambda: self.with_view(view.other, action),
        )

    def turns(self, start: int, stop: int) -> Iterator[int]:
        """`range(start, stop)`. In a sample, a few turns stand for the middle of a long loop.

        The others run without being counted or, in a dry run, do not run.
        """
        if not self.sampling or stop - start <= 4 * _SAMPLE_TURNS:
            yield from range(start, stop)
            return
        counter, times, middle = self.counter, self.times, start + _SAMPLE_TURNS
        yield from range(start, middle)
        try:
            self.times = times * (stop - 1 - middle) / _SAMPLE_TURNS
            yield from range(middle, middle + _SAMPLE_TURNS)
            if self.dry_run:
                self.unknown = Doubt.SKIPPED_TURNS
            else:
                self.counter = None
                yield from range(middle + _SAMPLE_TURNS, stop - 1)
        finally:
            self.counter, self.times = counter, times
        yield stop - 1
