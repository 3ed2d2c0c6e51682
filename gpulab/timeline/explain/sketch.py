"""A run boiled down to a few totals, from which the effect of a change can be estimated."""

import math
from dataclasses import dataclass
from typing import Literal

Part = Literal["link", "kernel", "disk"]


@dataclass(frozen=True)
class Sketch:
    """Times are seconds for the whole run, less what each call costs whatever its size."""

    chunks: float
    """A short last chunk counts as a fraction."""
    streams: float
    """How many chunks can be under way at once."""
    upload: float
    download: float
    kernel: float
    read: float
    """If one thread did it all."""
    readers: float
    write: float
    two_way_cost: float
    """What the lesser direction adds to the greater, as a share: 1 with a single copy engine."""
    issue_per_chunk: float
    """The host's time in calls."""
    pauses_per_chunk: float
    """The GPU's time in starting and ending each step."""
    engine_per_chunk: float
    """The part of those pauses in which a copy engine can serve no other stream."""
    shared_reads: bool = False
    """Whether the readers share each chunk, rather than take one each."""

    @property
    def loads(self) -> dict[Part, float]:
        """The time that each part needs, even if all overlap perfectly."""
        lesser, greater = sorted((self.upload, self.download))
        return {
            "link": greater + lesser * self.two_way_cost,
            "kernel": self.kernel,
            "disk": max(self.read / self.readers, self.write),
        }

    @property
    def seconds(self) -> float:
        """The pace of the slowest part, plus the time for the pipeline to fill and drain."""
        loads, streams = self.loads, min(self.streams, self.chunks)
        in_turn = self.upload + self.kernel + self.download + self.chunks * self.pauses_per_chunk
        # Streams that overlap meet on the link, and both are slowed by it.
        meeting = min(self.upload, self.download) * min(2 * self.two_way_cost, 0.5)
        steady = max(
            loads["link"] + self.chunks * self.engine_per_chunk * bool(loads["link"]),
            loads["kernel"],
            loads["disk"],
            (in_turn + meeting) / streams if streams > 1 else in_turn,
        )
        read = self.read / self.readers if self.shared_reads else self.read
        ends = max(0, in_turn + read + self.write - steady) / self.chunks
        one_chunk = (in_turn + read + self.write) / self.chunks
        return max(steady + ends, (math.ceil(self.chunks) - 1) * self.issue_per_chunk + one_chunk)
