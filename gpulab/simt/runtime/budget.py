"""The work budget: how many interpreter steps a launch may take.

Steps are counted, not timed, so every machine gives the same verdict.
"""

import itertools
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from gpulab.errors import GpuLabError
from gpulab.lines import SourceLine
from gpulab.simt.runtime.errors import WorkBudgetError, at_line

DEFAULT_STEPS = 200_000_000
STEP_THREADS = 4096
"""An operation costs one step, and one more for each this many threads that run together."""
SCALAR_STEP = 0.3
"""What an operation costs in a loop that one thread runs alone."""
BATCH_SHARE = 50
"""Blocks that run together may use one part in this many, so an endless loop stops early."""
_EXTENSIONS_A_SHARE = 8
_MARGIN = 4
"""A batch may also take this many times the steps that the one before it leads us to expect."""

_steps: ContextVar[int] = ContextVar("work_budget", default=DEFAULT_STEPS)
_left: ContextVar[float] = ContextVar("total_budget", default=float("inf"))


@contextmanager
def work_budget(steps: float) -> Iterator[None]:
    """Let each launch on the virtual GPU take up to `steps` steps inside a `with` block.

    A step is about a microsecond of interpreting, and the default is 200 million. A loop that may
    never end is stopped after a fiftieth of the budget. A real GPU has no budget.
    """
    if not isinstance(steps, numbers.Real) or not 1 <= float(steps) < float("inf"):
        raise GpuLabError(
            f"The work budget is {steps!r}. Give a positive number of steps, such as "
            f"{10 * DEFAULT_STEPS:_} for ten times the default."
        )
    token = _steps.set(int(float(steps)))
    try:
        yield
    finally:
        _steps.reset(token)


@contextmanager
def total_budget(steps: float) -> Iterator[None]:
    """Let all the launches inside a `with` block take up to `steps` steps together."""
    token = _left.set(steps)
    try:
        yield
    finally:
        _left.reset(token)


def spend(steps: float, kernel: str) -> None:
    """Hold a finished batch against the total budget."""
    _left.set(_left.get() - steps)
    if _left.get() < 0:
        error = WorkBudgetError(
            f"{kernel} was stopped, as the launches have together used up the work budget. Does "
            "each thread do only its own share of the work?"
        )
        error.problem = str(error)
        raise error


def step_size(threads: int) -> float:
    """What one operation costs when so many threads run it together."""
    return 1 + threads / STEP_THREADS


def current_budget() -> int:
    return _steps.get()


@dataclass(slots=True)
class LoopProgress:
    """How far a running loop has come."""

    began: float
    """The steps that the launch had taken before it."""
    count: int | None = None
    """Its iterations, if they are known beforehand."""
    done: int = 0


class BatchAllowance:
    """The steps that one batch may take: its share, and more for loops that are sure to end."""

    def __init__(self, budget: float, began: float, expected: float = 0) -> None:
        self._budget = min(budget, began + _left.get())
        self._share = max(budget / BATCH_SHARE, _MARGIN * expected)
        self.limit = min(self._budget, began + self._share)
        self.loops: list[LoopProgress] = []
        """The running loops, outermost first."""
        self._extended_at: list[tuple[float, int]] = []

    def extend(self, steps: float) -> bool:
        """Raise the limit, if counted loops are advancing at a pace that fits the budget."""
        counted = list(itertools.takewhile(lambda loop: loop.count, self.loops))
        fraction, whole = 0.0, 1
        for loop in counted:
            whole *= loop.count or 1
            fraction += loop.done / whole
        position = [(loop.began, loop.done) for loop in counted]
        if not fraction or position == self._extended_at:
            return False
        began = counted[0].began
        self._extended_at, self.limit = position, steps + self._share / _EXTENSIONS_A_SHARE
        return began + (steps - began) / fraction <= self._budget

    def end_loop(self, steps: float) -> None:
        """What follows a long counted loop gets a share of its own."""
        loop = self.loops.pop()
        if loop.count and not self.loops and steps - loop.began > self._share / _EXTENSIONS_A_SHARE:
            self.limit = min(self._budget, steps + self._share)


def budget_error(problem: str, needed: float, line: SourceLine | None = None) -> WorkBudgetError:
    """An error that states `problem`, and how to allow `needed` steps."""
    steps, where = int(float(f"{2 * needed:.0e}")), f"\n  {line}" if line else ""
    advice = f"If the work is meant, launch it inside `with gpulab.work_budget({steps:_}):`."
    error = WorkBudgetError(f"{problem} {advice}{where}")
    error.problem = problem + where
    return at_line(error, line)
