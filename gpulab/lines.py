"""Lines of source, so that errors and timelines can point at the code behind them."""

import linecache
import os
import re
import sys
from dataclasses import dataclass
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_NOTEBOOK_CELL = re.compile(r"ipykernel_\d+|^<ipython-input|^<timed ")


@dataclass(frozen=True, slots=True)
class SourceLine:
    """One line of a file or notebook cell."""

    file: str
    number: int
    text: str = ""

    @property
    def place(self) -> str:
        """Where the line is. A cell's file name changes with every run, so it is left out."""
        if _NOTEBOOK_CELL.search(self.file):
            return f"line {self.number}"
        return f"{os.path.basename(self.file)}, line {self.number}"

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.text else self.place


def line_of(frame: FrameType) -> SourceLine:
    """The line that `frame` is running."""
    file, number = frame.f_code.co_filename, frame.f_lineno
    return SourceLine(file, number, linecache.getline(file, number).strip())


def calling_line() -> SourceLine | None:
    """The line outside gpulab that led to this call, if this thread has one."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        inside = frame.f_code.co_filename.startswith(_PACKAGE)
        if not inside and frame.f_globals.get("__name__") != "contextlib":
            return line_of(frame)
        frame = frame.f_back
    return None
