"""What is recorded of one warp, statement by statement."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.runtime.memory import Space

MOST_STEPS = 2000
"""Of one warp."""
MOST_ACCESSES = 8
"""Of one step. The last are kept, since a fault is at the last."""

ByLane = Mapping[int, np.generic]


@dataclass(frozen=True, slots=True)
class StepAccess:
    """One load, store or atomic operation. Each mapping has the lanes that took part."""

    line: SourceLine
    array: str
    space: Space
    kind: str
    segment: int
    """Tells apart the pieces of memory in one recording."""
    indices: Mapping[int, tuple[int, ...]]
    addresses: Mapping[int, int]
    """Bytes from the start of the allocation."""
    values: ByLane
    """What a store brings, or else what was in memory."""


@dataclass(frozen=True, slots=True)
class SharedContents:
    """One of the block's shared arrays. The three arrays have its shape."""

    segment: int
    addresses: np.ndarray
    items: np.ndarray
    writers: np.ndarray
    """The thread that wrote each item last, or -1 if none has."""


@dataclass(frozen=True, slots=True)
class WarpStep:
    """A warp, once it has run one statement, or as much of it as comes before a call or a fault."""

    line: SourceLine
    callers: tuple[SourceLine, ...]
    """The calls that led here, the outermost first."""
    active: tuple[int, ...]
    returned: tuple[int, ...]
    """The lanes that had left the kernel before it."""
    variables: Mapping[str, ByLane]
    """Those of the function that is running, each for the lanes that have assigned it."""
    assigned: tuple[str, ...]
    accesses: tuple[StepAccess, ...]
    accesses_left_out: int
    shared: Mapping[str, SharedContents]
    barrier: bool

    @property
    def is_idle(self) -> bool:
        return not (self.assigned or self.accesses or self.barrier)


@dataclass(frozen=True, slots=True)
class WarpRecording:
    """The steps of one warp, in order."""

    steps: tuple[WarpStep, ...]
    capped: bool
    """Whether steps after the first `MOST_STEPS` were left out. That of a fault is still kept."""
    interrupted: bool
    """Whether an error stopped the launch before this warp's block had ended."""
