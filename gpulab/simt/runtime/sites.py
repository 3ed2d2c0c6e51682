"""What the compiler tells the runtime about each place in the source."""

from dataclasses import dataclass
from enum import IntEnum

from gpulab.lines import SourceLine
from gpulab.simt.runtime.memory import Kind

OPERATIONS = ("float32_ops", "float64_ops", "integer_ops", "special_ops")


class Doubt(IntEnum):
    """Whether a dry run can know a value, given that it has no data and skips loop turns."""

    NONE = 0
    SKIPPED_TURNS = 1
    DATA = 2


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A place where a kernel can fault."""

    line: SourceLine
    doubt: Doubt
    text: str = ""
    """The array, as the source spells it."""
    kind: Kind = "load"
    pieces: int = 1
    """The instructions that it takes to move one item: none if it is still in a register."""
    from_end: bool = False
    """Whether a negative index is written out, as in `x[-1]`, and so is meant."""


@dataclass(slots=True, eq=False)
class Cost:
    """One statement's instructions on a GPU, and its steps in this interpreter."""

    line: SourceLine
    steps: int = 1
    float32_ops: float = 0
    float64_ops: float = 0
    integer_ops: float = 0
    special_ops: float = 0

    def absorb(self, other: "Cost") -> None:
        """Add the instructions of `other`."""
        for name in OPERATIONS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
