"""The bars of a timeline."""

from dataclasses import dataclass
from typing import Literal

from gpulab.lines import SourceLine

Basis = Literal["measured", "recorded", "predicted"]


def provenance(basis: Basis, source: str) -> str:
    """Where a number came from, such as `predicted for NVIDIA H200`."""
    article = "a " if source.startswith("what-if") else ""
    return f"{basis} {'for' if basis == 'predicted' else 'on'} {article}{source}"


@dataclass(frozen=True, slots=True)
class Span:
    """One piece of work. Times are seconds from the start of the timeline."""

    kind: str
    """`read`, `h2d`, `kernel`, `d2h`, `write` or `d2d`. Later versions may add kinds."""
    stream: int
    """0 is the default stream; others count from 1. A read or write names its chunk's stream."""
    start: float
    end: float
    nbytes: int = 0
    name: str = ""
    chunk: int | None = None
    line: SourceLine | None = None
    """The line that issued it, where that can be known."""
    pageable: bool = False
    """For a copy: its host side is not pinned."""
    blocks: int | None = None
    block_threads: int | None = None
    worker: int | None = None
    """For a read or write: the host thread that did it."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Wait:
    """A stretch in which the host stood still until the GPU had finished something."""

    start: float
    end: float
    line: SourceLine | None = None
