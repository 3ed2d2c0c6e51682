"""Turns whatever an answer raised into a failed check."""

import sysconfig
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gpulab.charts import Chart
from gpulab.errors import GpuLabError, KernelError, RaceError
from gpulab.grading.failure import CheckError, NextStepError
from gpulab.grading.hints import kind_of
from gpulab.lines import SourceLine
from gpulab.schedule.race_report import StreamRaceError
from gpulab.simt import KernelRaisedError, WorkBudgetError

_LONGEST_PROBLEM = 1500
_LIBRARIES = (
    str(Path(__file__).parents[1]),
    "<frozen ",
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
)


def as_failure(error: BaseException, answer_file: str | None) -> CheckError:
    """What to tell the learner. `answer_file` is the cell of an answer that was running."""
    if isinstance(error, CheckError):
        return error
    raised = error.exception_type if isinstance(error, KernelRaisedError) else type(error)
    if issubclass(raised, NotImplementedError):
        return NextStepError(
            "The answer still has `raise NotImplementedError()`. In the answer cell above, put "
            "your code in place of that line. Run that cell, and then this one."
        )
    problem = _message(error)[:_LONGEST_PROBLEM]
    if isinstance(error, RaceError):
        picture = partial(_race_charts, error) if isinstance(error, StreamRaceError) else None
        return CheckError(f"A race. {problem}", picture=picture, kind=kind_of(error))
    names_its_line = isinstance(error, KernelError) and error.line
    line = None if names_its_line else _learners_line(error, answer_file)
    return CheckError(problem, line=line, kind=kind_of(error))


def _message(error: BaseException) -> str:
    if isinstance(error, WorkBudgetError):
        return error.problem  # A check's work budget is not the learner's to raise.
    if isinstance(error, GpuLabError):
        return str(error)
    # Unlike `str`, this has Python's "Did you mean".
    text = "".join(traceback.TracebackException.from_exception(error).format_exception_only())
    if isinstance(error, NameError):
        text += "Check its spelling. If a cell above defines it, run that cell first."
    return text.strip()


def _race_charts(error: RaceError) -> Sequence[Chart]:
    from gpulab.widgets.race_view import race_view

    return race_view(error, "stream").charts


def _learners_line(error: BaseException, answer_file: str | None) -> SourceLine | None:
    """The deepest line of the traceback that is in the answer, or else in no library."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if answer_file in (None, frame.filename) and not frame.filename.startswith(_LIBRARIES):
            return SourceLine(frame.filename, frame.lineno or 0, frame.line or "")
    return None
