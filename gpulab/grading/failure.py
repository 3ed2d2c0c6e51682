"""A failed check, told in a few lines."""

import sys
import textwrap
from collections.abc import Callable, Sequence

from gpulab.charts import Chart
from gpulab.errors import GpuLabError
from gpulab.lines import SourceLine

Picture = Callable[[], Sequence[Chart]]

_WIDTH, _MARGIN = 96, 11


class CheckError(GpuLabError):
    """An answer did not pass. A notebook shows the message and no traceback."""

    def __init__(
        self,
        problem: str,
        *,
        line: SourceLine | None = None,
        picture: Picture | None = None,
        kind: str | None = "other",
    ) -> None:
        super().__init__(problem)
        self.problem, self.line, self.picture = problem, line, picture
        self.kind = kind
        """Which of a test's hints fits it."""
        self.goal = self.call = self.think = self.note = ""

    def __str__(self) -> str:
        parts = {
            "Goal": self.goal,
            "Input": self.call,
            "Problem": self.problem,
            "Look at": str(self.line or ""),
            "Think": self.think,
            "Note": self.note,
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
            "Not done yet. The answer still has `raise NotImplementedError()`. In the answer cell "
            "above, put your code in place of that line. Run that cell, and then this one."
        )


def _hanging(label: str, text: str) -> str:
    """`text` in a column to the right of `label`."""
    lines = []
    for line in text.splitlines():
        quotes_code = line.startswith(" ") or label in ("Input:", "Look at:")
        lines += [line] if quotes_code else textwrap.wrap(line, _WIDTH - _MARGIN)
    return f"  {label}".ljust(_MARGIN) + ("\n" + " " * _MARGIN).join(lines)
