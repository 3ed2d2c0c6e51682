"""What `process` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.engine.plan import Plan
from gpulab.timeline import Basis
from gpulab.units import format_rate, format_seconds, format_size


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The value that `process` computed, and how long that took."""

    value: Any
    """The op's summary, the output's path, or the output array. None in a dry run."""
    seconds: float
    """From the first read to the last write, without compiling or pinning. See `basis`."""
    basis: Basis
    source: str
    """The GPU that `seconds` was measured on, or the profile it was predicted from."""
    wall_seconds: float
    """The whole call, measured on this machine's clock."""
    nbytes: int
    """Stored bytes taken from the sources."""
    plan: Plan
    skipped_bytes: int = 0
    """Stored bytes that an earlier run had done, where this one resumed it. Not in `nbytes`."""
    workers: int = 1
    """How many of a cluster's workers did a part. `seconds` is that of the busiest."""

    def __repr__(self) -> str:
        value = self.value
        if isinstance(value, np.ndarray):
            value = f"{value.dtype} array of shape {value.shape}"
        rate = f" at {format_rate(self.nbytes / self.seconds)}" if self.seconds else ""
        workers = f" by {self.workers} workers" * (self.workers > 1)
        resumed = f", after {format_size(self.skipped_bytes)} in an earlier run"
        return (
            f"{value}\n{format_size(self.nbytes)} in {format_seconds(self.seconds)}{rate}"
            f"{workers}{resumed if self.skipped_bytes else ''} ({self.basis}, {self.source})"
        )
