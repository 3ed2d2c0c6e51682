"""Warnings about code that is legal, but seldom meant."""

from dataclasses import dataclass
from typing import Literal

from gpulab.lines import SourceLine

FlagKind = Literal["negative_index", "float64", "inactive_lane", "benign_race"]


@dataclass(frozen=True, slots=True)
class Flag:
    """A warning about one source line."""

    kind: FlagKind
    line: SourceLine
    message: str

    def __str__(self) -> str:
        return f"{self.line}\n    {self.message}"
