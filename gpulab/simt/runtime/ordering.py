"""The happens-before order between the threads of a launch.

A thread's access comes after its own earlier ones; those of its warp before a `syncwarp`; and those
of its block before a `syncthreads`. It also comes after those that another thread has released, by
a fence and then a signal, once its own block has acquired them by looking at a signal.
"""

import bisect
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpulab.errors import Culprit
from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import Space
from gpulab.simt.runtime.sites import Site

ORDERED, SAME_WARP, SAME_BLOCK, OTHER_BLOCK = range(4)
FenceScope = Literal["block", "device"]


class _Fences:
    """The fences of one scope in one batch. Each table has a stamp for every lane."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.own = np.zeros(shape, np.int64)
        """The lane's own signal would release its accesses before this."""
        self.common = np.zeros(shape, np.int64)
        """So would a signal from any lane of its block."""
        self.released = np.zeros(shape, np.int64)


@dataclass(slots=True)
class _Past:
    """What is kept of a batch, for as long as its stamps may be found."""

    began: int
    batch: BlockBatch
    released: np.ndarray | None = None


class Ordering:
    """Numbers the accesses of a launch, and notes the number at each barrier and fence.

    A stamp holds an access's number in its high bits and a lane in its low bits. Zero is no stamp.
    """

    def __init__(self, most_lanes: int) -> None:
        self._bits = (most_lanes - 1).bit_length()
        self.lane_bits = (1 << self._bits) - 1
        self._sites: list[Site] = []
        self._batches: list[_Past] = []
        self._grid_barrier = self._next
        self._last_fence = 0
        self.epoch = 0
        """Counts the batches, barriers and fences."""

    @property
    def _next(self) -> int:
        return (len(self._sites) + 1) << self._bits

    def stamp(self, site: Site) -> int:
        """Lane 0's stamp for a new access."""
        self._sites.append(site)
        return len(self._sites) << self._bits

    def site_of(self, stamp: int) -> Site:
        return self._sites[(stamp >> self._bits) - 1]

    def begin(self, batch: BlockBatch) -> None:
        self.epoch += 1
        self._batch, self.began = batch, self._next
        bare = BlockBatch(batch.grid, batch.block, batch.blocks, batch.weights)
        self._batches.append(_Past(self.began, bare))
        self.barriers = np.full(batch.shape[0], self.began)
        """The stamp at each block's latest barrier."""
        self.acquired = np.zeros(batch.shape[0], np.int64)
        """The stamp at which each block last looked at a signal."""
        self._every_barrier = self.began
        self._warp_barriers: np.ndarray | None = None
        self._fences: dict[FenceScope, _Fences] = {}

    def barrier(self, blocks: np.ndarray) -> None:
        self.epoch += 1
        self.barriers[blocks] = self._next
        self._every_barrier = int(self.barriers.min())
        for fences in self._fences.values():
            np.maximum(fences.common, fences.own, out=fences.common, where=blocks[:, None])

    def grid_barrier(self) -> None:
        self._grid_barrier = self._next

    def warp_barrier(self, lanes: np.ndarray) -> None:
        self.epoch += 1
        if self._warp_barriers is None:
            self._warp_barriers = np.zeros(self._batch.size, np.int64)
        self._warp_barriers[lanes] = self._next

    def fence(self, lanes: ActiveMask, scope: FenceScope) -> None:
        """A fence covers the thread's own accesses, and those that a barrier has put before it."""
        self.epoch += 1
        self._last_fence = self._next
        before = self.barriers[:, None]
        if self._warp_barriers is not None:
            before = np.maximum(before, self._warp_barriers.reshape(self._batch.shape))
        for each in {"block", scope}:
            if each not in self._fences:
                self._fences[each] = _Fences(self._batch.shape)
            fences = self._fences[each]
            fences.own[lanes.table] = self._next
            np.maximum(fences.common, before, out=fences.common, where=lanes.blocks[:, None])
        if scope == "device":
            self._batches[-1].released = self._fences[scope].released

    @property
    def just_fenced(self) -> bool:
        return self._last_fence == self._next

    def release(self, lanes: ActiveMask) -> None:
        for fences in self._fences.values():
            released = fences.released
            np.maximum(released, fences.own, out=released, where=lanes.table)
            np.maximum(released, fences.common, out=released, where=lanes.blocks[:, None])

    def acquire(self, lanes: ActiveMask) -> None:
        self.acquired[lanes.blocks] = self._next

    def settled(self, space: Space) -> int:
        """Every lane of the batch comes after the stamps below this."""
        return self._every_barrier if space == "shared" else self._grid_barrier

    def plainly_ordered(self, stamps: np.ndarray, lanes: np.ndarray, space: Space) -> bool:
        """A quick test for the usual cases: no stamps, a barrier since, or each thread's own."""
        if int(stamps.max()) < (settled := self.settled(space)):
            return True
        own = (stamps & self.lane_bits == lanes) & (stamps >= self.began)
        return bool((own | (stamps < settled)).all())

    def distance(self, stamps: np.ndarray, lanes: np.ndarray) -> np.ndarray:
        """How far each stamp's thread is from each lane's, or 0 if a barrier lies between."""
        threads = self._batch.threads
        others = (stamps & self.lane_bits).astype(np.int32)
        lanes = lanes.astype(np.int32)
        blocks = lanes // threads
        first = blocks * threads
        foreign = (stamps < self.began) | (others < first) | (others >= first + threads)
        near = ~foreign & (others != lanes) & (stamps >= self.barriers[blocks])
        distance = foreign * np.int8(OTHER_BLOCK)
        if near.any():
            mates = near & ((others - first) // WARP_THREADS == (lanes - first) // WARP_THREADS)
            distance += near * np.int8(SAME_BLOCK) - mates * np.int8(SAME_BLOCK - SAME_WARP)
            if (synced := self._warp_barriers) is not None:
                both = np.minimum(synced.take(others, mode="clip"), synced[lanes])
                distance[mates & (stamps < both)] = ORDERED
        return distance * (stamps >= self._grid_barrier)

    def unordered(self, stamps: np.ndarray, lanes: ActiveMask) -> np.ndarray:
        """`distance`, with 0 also where a fence of a wide enough scope orders the two."""
        distance = self.distance(stamps, lanes.numbers)
        if not self._last_fence or not distance.any():
            return distance
        owners, limits = stamps & self.lane_bits, np.zeros(len(stamps), np.int64)
        if "block" in self._fences:
            near = (distance != ORDERED) & (distance != OTHER_BLOCK)
            limits[near] = self._fences["block"].released.take(owners[near])
        foreign = np.flatnonzero(distance == OTHER_BLOCK)
        while len(foreign):
            past = self._batch_of(int(stamps[foreign].max()))
            theirs = stamps[foreign] >= past.began
            if past.released is not None:
                limits[foreign[theirs]] = past.released.take(owners[foreign[theirs]])
            foreign = foreign[~theirs]
        return distance * (stamps >= np.minimum(limits, self.acquired[lanes.rows]))

    def thread_of(self, stamp: int) -> str:
        return self._batch_of(stamp).batch.name(stamp & self.lane_bits)

    def culprit_of(self, stamp: int) -> Culprit:
        return self._batch_of(stamp).batch.culprit(stamp & self.lane_bits, self.site_of(stamp).line)

    def _batch_of(self, stamp: int) -> _Past:
        return self._batches[bisect.bisect(self._batches, stamp, key=lambda past: past.began) - 1]
