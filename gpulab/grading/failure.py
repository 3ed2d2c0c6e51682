"""A failed check, told in a few lines."""

import re
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from gpulab.charts import Chart
from gpulab.errors import GpuLabError, RaceError
from gpulab.lines import SourceLine

Picture = Callable[[], Sequence[Chart]]

_WIDTH, _MARGIN = 96, 11
_LONGEST_PROBLEM = 1500
_BUDGET_ADVICE = re.compile(r" If the work is meant, .*")
"""A check's work budget is not the learner's to raise."""
_LIBRARIES = (
    str(Path(__file__).parents[1]),
    "<frozen ",
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
)


class CheckError(GpuLabError):
    """An answer did not pass. A notebook shows the message and no traceback."""

    def __init__(
        self, problem: str, *, line: SourceLine | None = None, picture: Picture | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.line, self.picture = problem, line, picture
        self.goal = self.call = self.think = ""

    def __str__(self) -> str:
        parts = {
            "Goal": self.goal,
            "Input": self.call,
            "Problem": self.problem,
            "Look at": str(self.line or ""),
            "Think": self.think,
        }
        rows = [_hanging(f"{name}:", text) for name, text in parts.items() if text]
        return "\n".join(["Not done yet.", *rows])

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return str(self).splitlines()

    def show_picture(self) -> None:
        """In a notebook, draw the timeline or the warp. A still picture survives in feedback."""
        ipython = sys.modules.get("IPython")
        if self.picture and ipython and ipython.get_ipython() and (charts := self.picture()):
            from IPython.display import display

            from gpulab.charts.still import still

            display({"image/svg+xml": still(charts), "text/plain": repr(charts[0])}, raw=True)


class NotReadyError(CheckError):
    """A cell that the check depends on has not been run."""

    def __str__(self) -> str:
        return textwrap.fill(f"Not checked yet. {self.problem}", _WIDTH)


class UnwrittenError(CheckError):
    """The answer still holds the line that stands in for it."""

    def __str__(self) -> str:
        return (
            "Not done yet. In the answer cell above, put your code in place of\n"
            "`raise NotImplementedError()`. Run that cell, and then this one."
        )


def as_failure(error: BaseException) -> CheckError:
    """What to tell the learner about anything that their code raised."""
    if isinstance(error, CheckError):
        return error
    # A kernel's `raise` arrives as a KernelError that quotes the line.
    if isinstance(error, NotImplementedError) or "raise NotImplementedError" in str(error):
        return UnwrittenError("")
    problem = _BUDGET_ADVICE.sub("", str(error))[:_LONGEST_PROBLEM]
    if not isinstance(error, GpuLabError):
        problem = f"{type(error).__name__}: {problem}"
    if isinstance(error, NameError):
        problem += ". If a cell above defines it, run that cell first."
    if isinstance(error, RaceError):
        picture = _race_picture(error) if getattr(error, "timeline", None) else None
        return CheckError(f"A race. {problem}", picture=picture)
    line = _learners_line(error)
    return CheckError(problem, line=None if "line " in problem else line)


def _race_picture(error: RaceError) -> Picture:
    def draw() -> Sequence[Chart]:
        from gpulab.widgets import RaceView

        return RaceView(error).view.charts

    return draw


def _learners_line(error: BaseException) -> SourceLine | None:
    """The deepest line of the traceback that is in no library."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(_LIBRARIES):
            return SourceLine(frame.filename, frame.lineno or 0, frame.line or "")
    return None


def _hanging(label: str, text: str) -> str:
    """`text` in a column to the right of `label`."""
    lines = []
    for line in text.splitlines():
        quotes_code = line.startswith(" ") or label in ("Input:", "Look at:")
        lines += [line] if quotes_code else textwrap.wrap(line, _WIDTH - _MARGIN)
    return f"  {label}".ljust(_MARGIN) + ("\n" + " " * _MARGIN).join(lines)
