"""A failed check, told in a few lines."""

import textwrap
from collections.abc import Callable, Sequence

from gpulab.charts import Chart
from gpulab.errors import GpuLabError
from gpulab.grading.diagnoses import BROKEN_CHECK, key_for
from gpulab.lines import SourceLine

Picture = Callable[[], Sequence[Chart]]

_WIDTH, _MARGIN = 96, 11


class CheckError(GpuLabError):
    """An answer did not pass. A notebook shows the message and no traceback."""

    headline = "Not done yet."

    def __init__(
        self,
        problem: str,
        *,
        line: SourceLine | None = None,
        picture: Picture | None = None,
        kind: str | None = "other",
        diagnosis: str = "",
    ) -> None:
        super().__init__(problem)
        self.problem, self.line, self.picture = problem, line, picture
        self.kind = kind
        """Which of a test's hints fits it."""
        self.diagnosis = diagnosis or key_for(kind)
        """The key of the mistake that it is put down to."""
        self.goal = self.call = self.think = self.note = ""
        self.is_shown = False
        """Whether the notebook has already displayed the parts."""

    @property
    def parts(self) -> dict[str, str]:
        """What there is to say, by its label."""
        parts = {
            "Goal": self.goal,
            "Input": self.call,
            "Problem": self.problem,
            "Look at": str(self.line or ""),
            "Think": self.think,
            "Note": self.note,
        }
        return {name: text for name, text in parts.items() if text}

    def __str__(self) -> str:
        return "\n".join([self.headline, *(_hanging(*part) for part in self.parts.items())])

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return [self.headline] if self.is_shown else str(self).splitlines()


class NextStepError(CheckError):
    """There is no answer to check yet. The problem says what to do first."""

    @property
    def parts(self) -> dict[str, str]:
        return {"To do": self.problem}


class NotRunError(NextStepError):
    """A cell that the check depends on has not been run."""

    headline = "Not checked yet."


class BrokenCheckError(CheckError):
    """The fault is in the check's own code."""

    headline = "This check is broken, so it says nothing of your answer. Tell your instructor."

    def __init__(self, problem: str, *, line: SourceLine | None = None) -> None:
        super().__init__(problem, line=line, kind=None, diagnosis=BROKEN_CHECK.key)


def quotes_code(label: str, line: str) -> bool:
    """Whether a line of the part with this label is code, and not prose."""
    return line.startswith(" ") or label in ("Input", "Look at")


def _hanging(label: str, text: str) -> str:
    """`text` in a column to the right of `label`."""
    lines = []
    for line in text.splitlines():
        lines += [line] if quotes_code(label, line) else textwrap.wrap(line, _WIDTH - _MARGIN)
    return f"  {label}:".ljust(_MARGIN) + ("\n" + " " * _MARGIN).join(lines)
