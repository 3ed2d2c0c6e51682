"""The state of a launch while it runs."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from gpulab import leniency
from gpulab.errors import KernelError, RaceError
from gpulab.lines import SourceLine
from gpulab.simt.runtime.budget import BatchAllowance, step_size
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.dialect import NUMBA
from gpulab.simt.runtime.errors import at_line
from gpulab.simt.runtime.flags import Flag, FlagKind
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch, Numbers
from gpulab.simt.runtime.memory import Address, Buffer
from gpulab.simt.runtime.races import ThreadRaceChecker
from gpulab.simt.runtime.scheduling import Stalled
from gpulab.simt.runtime.sites import Dependence, Site, StatementCost
from gpulab.simt.runtime.windows import Window

DYNAMIC_SHARED = "dynamic"
"""Among a batch's declared arrays, the one that the launch sizes."""

PRINTED_LINES = 10_000
"""A GPU drops what does not fit in its buffer too."""

_SAMPLE_ITERATIONS = 8
"""Enough for a thread that walks through float32 items to cross into a new sector."""
_EXACT_ITERATIONS, _THINNING = 256, 17
"""After so many iterations of a loop that data ends, a sample counts one in so many."""
_IDLE_ITERATIONS = 16
_CALL_DEPTH, _GUESSED_CALL_DEPTH = 256, 8
"""A recursion that guessed data keeps going is cut short, since it may never end."""


class BudgetExhausted(Exception):
    """The budget ran out, with `thread` at `line`."""

    def __init__(self, line: SourceLine, thread: str) -> None:
        self.line, self.thread, self._steps = line, thread, 0.0

    def blame(self, loop: SourceLine, steps: float) -> None:
        """Called by each loop on the way out. The innermost that took most of the steps wins."""
        if steps > 2 * self._steps:
            self.line, self._steps = loop, steps


class SimtMachine:
    """The registers and active mask of one launch.

    Compiled code is made of functions that take this and nothing else.
    """

    batch: BlockBatch
    lanes: ActiveMask
    """The lanes on the path that is running. They mean nothing while `running` is false."""

    def __init__(self, name: str, shared_bytes: int) -> None:
        self.name, self.shared_bytes = name, shared_bytes
        self.dialect = NUMBA
        self.races: ThreadRaceChecker | None = None
        self.counter: Counters | None = None
        self.verified = False
        """Whether an earlier launch is known to have made the very same accesses."""
        self.repeatable = True
        """False once anything has depended on the order of the blocks, or a barrier on data."""
        self.strays = False
        """Whether a reported index has left some lane with a cell outside its memory."""
        self._reported: set[SourceLine | None] = set()
        self.sampling = False
        """Whether the counts are to be scaled up, and so need not be exact."""
        self.flags: dict[Hashable, Flag] = {}
        self.guessed: int = Dependence.MEMORY + 1
        """The least dependence that makes a value a guess. With true data, none does."""
        self.times = 1.0
        """How many iterations of the loops around it the present iteration stands for."""
        self.steps, self.allowance = 0.0, BatchAllowance(math.inf, 0)
        self.lines_to_print = PRINTED_LINES
        self.output: list[str] = []
        self.call_depth = 0
        self.thinning = 1
        """The iterations that pay for the counting of this one, so that thinning saves no steps."""
        self.lane_order = 0
        self.may_stall = False
        """Whether there is another schedule to try."""
        self.polls = self.progress = 0
        """The atomic operations whose results were used, and those that found something new."""
        self.last_polls: dict[Site, bytes] = {}

    def begin(self, lanes: ActiveMask) -> None:
        """Put `lanes` at the top of the kernel."""
        self.batch, self.lanes, self.running = lanes.batch, lanes, True
        self.variables: dict[Hashable, Any] = {}
        """The front end's registers, in whatever form it keeps them."""
        self.waiting: dict[Hashable, tuple[ActiveMask, dict[Hashable, Any]]] = {}
        """The lanes that have reached each join point ahead, with their variables."""
        self.exited: np.ndarray | np.bool_ = np.False_
        self.declared: dict[Hashable, Buffer] = {}
        """The batch's shared, local and constant arrays."""
        self.address_cache: dict[Hashable, tuple[np.ndarray, int, object]] = {}
        """Recent vectors of cells, each with its uniform part and the objects in its key."""
        self.windows: dict[Site, Window] = defaultdict(Window)
        self.step_size = step_size(lanes.batch.size)

    def spend(self, cost: StatementCost) -> None:
        self.steps += cost.steps * self.step_size
        self.tally(cost)

    def tally(self, cost: StatementCost) -> None:
        """Hold a statement's steps against the budget, and count its instructions."""
        if self.steps > self.allowance.limit and not self.allowance.extend(self.steps):
            raise BudgetExhausted(cost.line, self.lanes.name())
        if self.counter:
            self.counter.statement(cost, self.lanes, self.times)

    def note_statement(self, cost: StatementCost) -> None:
        """For `StepRecorder`: part of a statement runs ahead of `spend`, as a loop's test does."""

    def note_access(self, site: Site, address: Address, value: Numbers | None) -> None:
        """For `StepRecorder`: the active lanes are about to access memory."""

    def note_barrier(self) -> None:
        """For `StepRecorder`: the active lanes have come to a barrier."""

    @property
    def guesses_memory(self) -> bool:
        """Whether memory may hold something else in the real launch."""
        return self.guessed <= Dependence.MEMORY

    def knows(self, site: Site) -> bool:
        """Whether the real launch is sure to do at `site` what this one is doing."""
        return site.dependence < self.guessed

    def error(
        self, line: SourceLine, message: str, entry: int = 0, kind: type[KernelError] = KernelError
    ) -> KernelError:
        text = f"In {self.name}, {self.lanes.name(entry)} {message}\n  {line}"
        return at_line(kind(text), line, self.lanes.culprit(entry, line))

    def fault(
        self, site: Site, message: str, entry: int = 0, kind: type[KernelError] = KernelError
    ) -> None:
        """Raise, naming the thread at `entry`, unless a guess may have led here."""
        if self.knows(site):
            raise self.error(site.line, message, entry, kind)

    def tolerate(self, site: Site, message: str, entry: int, kind: type[KernelError]) -> None:
        """As `fault`, for one that a GPU may hide. It returns if those are only reported."""
        if self.knows(site) and site.line not in self._reported:
            self.report(self.error(site.line, message, entry, kind))

    def report(self, error: KernelError | RaceError) -> None:
        """Raise `error`, or report it and look for no more races: they may follow from it."""
        if not leniency.is_lenient():
            raise error
        leniency.report(error, error.line)
        self._reported.add(error.line)
        self.races, self.repeatable = None, False

    def flag(self, kind: FlagKind, site: Site, message: str, entry: int) -> None:
        if self.knows(site) and (kind, site.line) not in self.flags:
            text = f"{self.lanes.name(entry).capitalize()} {message}"
            self.flags[kind, site.line] = Flag(kind, site.line, text)

    def require(self, site: Site, holds: Numbers | bool, message: str) -> None:
        """Fault, naming the first thread for which `holds` is false."""
        holds = self.lanes.compress(np.bool_(holds) if isinstance(holds, bool) else holds)
        if not holds.all():
            self.fault(site, message, int(self.lanes.per_lane(holds).argmin()))

    def may_call(self, site: Site, function: str) -> bool:
        """Whether the stack has room for a call. If not, it faults, unless a guess led here."""
        if self.call_depth < (_CALL_DEPTH if self.knows(site) else _GUESSED_CALL_DEPTH):
            return True
        self.fault(
            site,
            f"is {_CALL_DEPTH} calls deep in {function}. A thread's stack is about 1 KiB, and a "
            "GPU faults when it overflows. Check the base case, or use a loop.",
        )
        return False

    def declare(self, key: Hashable, make: Callable[[], Buffer]) -> Buffer:
        """The batch's shared, local or constant buffer for `key`, made on first use."""
        if key not in self.declared:
            self.declared[key] = make()
        return self.declared[key]

    def exit(self) -> None:
        """End the active threads."""
        self.exited = self.exited | self.lanes.active
        self.running = False

    def print(self, lines: Callable[[int], Iterable[str]], end: str = "\n") -> None:
        """Print a line for each active lane, while there is room. `lines(n)` gives the first n."""
        self.repeatable = False
        count = min(self.lanes.count, self.lines_to_print)
        self.output += (line + end for line in lines(count))
        self.lines_to_print -= count
        if count and not self.lines_to_print:
            self.output.append(
                f"({self.name} has printed {PRINTED_LINES:,} lines. Any more are dropped.)\n"
            )

    def iterations(self, start: int, stop: int) -> Generator[int]:
        """`range(start, stop)`. In a sample, a few iterations stand for the middle of a long loop.

        The others run without being counted or, if memory is a guess anyway, do not run.
        """
        if not self.sampling or stop - start <= 4 * _SAMPLE_ITERATIONS:
            yield from range(start, stop)
            return
        counter, times, middle = self.counter, self.times, start + _SAMPLE_ITERATIONS
        yield from range(start, middle)
        try:
            self.times = times * (stop - 1 - middle) / _SAMPLE_ITERATIONS
            yield from range(middle, middle + _SAMPLE_ITERATIONS)
            if self.guesses_memory:
                self.guessed = Dependence.LOOP_CARRIED
            else:
                self.counter = None
                yield from range(middle + _SAMPLE_ITERATIONS, stop - 1)
        finally:
            self.counter, self.times = counter, times
        yield stop - 1

    def open_iterations(self, start: int, stop: int | None = None) -> Generator[int]:
        """The iterations of a loop that may end at any time. Close it when the loop does."""
        numbers = itertools.count(start) if stop is None else iter(range(start, stop))
        if not self.sampling or not self.counter:
            yield from numbers
            return
        yield from itertools.islice(numbers, _EXACT_ITERATIONS)
        counter, times, thinning = self.counter, self.times, self.thinning
        try:
            self.times, self.thinning = times * _THINNING, thinning * _THINNING
            for number in numbers:
                self.counter = counter if number % _THINNING == _THINNING // 2 else None
                yield number
        finally:
            self.counter, self.times, self.thinning = counter, times, thinning

    def watch_for_stall(self, iterations: Iterator[int]) -> Iterator[int]:
        """`iterations`, until the same lanes have polled many times and found nothing new."""
        idle = 0
        for number in iterations:
            before, polls = (self.lanes.count, self.progress), self.polls
            yield number
            same = before == (self.lanes.count, self.progress) and self.running
            idle = idle + 1 if same and polls != self.polls else 0
            if idle == _IDLE_ITERATIONS:
                raise Stalled
