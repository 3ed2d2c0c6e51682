"""What ran, when, and how that is known."""

from dataclasses import dataclass, field

from gpulab.profiles import Profile
from gpulab.timeline.spans import Basis, Span, Wait

MAX_SPANS = 20_000
"""A longer run keeps its first spans only, and says so."""


@dataclass(repr=False)
class Timeline:
    """The work done inside a `gpulab.trace()` block. It is filled in when the block ends."""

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
