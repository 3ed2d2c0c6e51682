"""The work budget: how many interpreter steps a launch may take.

Steps are counted, not timed, so every machine gives the same verdict.
"""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpulab.errors import GpuLabError
from gpulab.lines import SourceLine
from gpulab.simt.runtime.errors import WorkBudgetError, at_line

DEFAULT_STEPS = 200_000_000
STEP_THREADS = 4096
"""An operation costs one step, and one more for each this many threads that run together."""
SCALAR_STEP, COUNTED_SCALAR_STEP = 0.35, 0.12
"""What an operation costs in a loop that one thread runs alone: less if the loop is sure to end."""
BATCH_SHARE = 50
"""Blocks that run together may use one part in this many, so an endless loop stops early."""

_steps: ContextVar[int] = ContextVar("work_budget", default=DEFAULT_STEPS)


@contextmanager
def work_budget(steps: float) -> Iterator[None]:
    """Let each launch on the virtual GPU take up to `steps` steps inside a `with` block.

    A step is about a microsecond of interpreting, and the default is 200 million. No one block
    may take more than a fiftieth of the budget. A real GPU has no budget.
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


def current_budget() -> int:
    return _steps.get()


def budget_error(problem: str, needed: float, line: SourceLine | None = None) -> WorkBudgetError:
    """An error that states `problem`, and how to allow `needed` steps."""
    steps, where = int(float(f"{2 * needed:.0e}")), f"\n  {line}" if line else ""
    advice = f"If the work is meant, launch it inside `with gpulab.work_budget({steps:_}):`."
    error = WorkBudgetError(f"{problem} {advice}{where}")
    error.problem = problem + where
    return at_line(error, line)
