"""What a timeline holds."""

from dataclasses import dataclass, field
from typing import Literal

from gpulab.lines import SourceLine
from gpulab.profiles import Profile
from gpulab.schedule.work import KernelWork
from gpulab.units import format_seconds

Basis = Literal["measured", "recorded", "predicted"]

MAX_SPANS = 20_000
"""A longer run keeps its first spans only, and says so."""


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
    work: KernelWork | None = field(default=None, compare=False, repr=False)
    """For a Numba or C kernel on the virtual GPU: what was counted in it. It is not saved."""
    library: str = ""
    """If CuPy or another library issued it: the kind of call, such as "elementwise"."""
    temporary: bool = False
    """For a library's kernel: its result is only a step of an expression."""
    caveat: str = ""
    """A sentence, if its predicted time is rougher than usual."""

    @property
    def is_hidden_wait(self) -> bool:
        """Whether this is a download that the code does not show. Its `name` is then the cause."""
        return self.kind == "d2h" and bool(self.name)

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Wait:
    """A stretch in which the host stood still until the GPU had finished something."""

    start: float
    end: float
    line: SourceLine | None = None
    cause: str = ""
    """For a hidden wait: what needed a value from the GPU, such as `float()`."""


@dataclass(repr=False)
class TimelineData:
    """Spans and waits, and where their times came from."""

    basis: Basis
    source: str
    """The GPU that was measured, or the profile that the prediction used."""
    profile: Profile | None = None
    """What that GPU can do, where known."""
    spans: list[Span] = field(default_factory=list)
    """In the order of issue."""
    waits: list[Wait] = field(default_factory=list)
    seconds: float = 0.0
    """From the first operation to the end of the last, omitted ones too."""
    omitted_spans: int = 0
    """How many later spans a very long run left out."""
    inferred: bool = False
    """The bars were worked out from events, not reported by the GPU's profiler."""
    ranges: list[Span] = field(default_factory=list)
    """NVTX ranges: a `host_range` for each, and a `gpu_range` over the work issued in it."""

    @property
    def provenance(self) -> str:
        """The basis and the source, in words."""
        inferred = ", bars inferred from events" if self.inferred else ""
        return provenance(self.basis, self.source) + inferred

    @property
    def _blind_spot(self) -> str:
        """Why a block that may well have used the GPU has no bars, if that is so."""
        if self.spans or not self.inferred:
            return ""
        return (
            "There are no bars: with no CUPTI, a GPU's trace sees only calls made through gpulab, "
            'and not plain CuPy. To see its work, put gpulab.use("virtual") after your imports and '
            "run all cells again."
        )

    def __repr__(self) -> str:
        count = len(self.spans) + self.omitted_spans
        spans = "1 span" if count == 1 else f"{count:,} spans"
        return f"Timeline of {spans} in {format_seconds(self.seconds)}, {self.provenance}"
