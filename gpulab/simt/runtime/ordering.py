"""The happens-before order between the threads of a launch.

A thread's access comes after its own earlier ones; those of its warp before a `syncwarp`; those of
its block before a `syncthreads`; and any made before a `threadfence` that an atomic operation has
since announced.
"""

import bisect

import numpy as np

from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.masks import BlockBatch
from gpulab.simt.runtime.memory import Space
from gpulab.simt.runtime.sites import Site

ORDERED, SAME_WARP, SAME_BLOCK, OTHER_BLOCK = range(4)


class Ordering:
    """Numbers the accesses of a launch, and notes the number at each barrier and fence.

    A stamp holds an access's number in its high bits and a lane in its low bits. Zero is no stamp.
    """

    def __init__(self, most_lanes: int) -> None:
        self._bits = (most_lanes - 1).bit_length()
        self._sites: list[Site] = []
        self._batches: list[tuple[int, BlockBatch]] = []
        self._fenced = self._announced = self._next

    @property
    def _next(self) -> int:
        return (len(self._sites) + 1) << self._bits

    def stamp(self, site: Site) -> int:
        """Lane 0's stamp for a new access."""
        if site.kind in ("atomic", "cas"):
            self._announced = self._fenced
        self._sites.append(site)
        return len(self._sites) << self._bits

    def lane(self, stamps: np.ndarray) -> np.ndarray:
        return stamps & ((1 << self._bits) - 1)

    def begin(self, batch: BlockBatch) -> None:
        self._batch, self._began = batch, self._next
        self._batches.append((self._began, batch))
        self._barriers = np.full(batch.shape[0], self._began)
        self._every_barrier = self._began
        self._warp_barriers: np.ndarray | None = None

    def barrier(self, blocks: np.ndarray) -> None:
        self._barriers[blocks] = self._next
        self._every_barrier = int(self._barriers.min())

    def grid_barrier(self) -> None:
        self._fenced = self._announced = self._next

    def warp_barrier(self, lanes: np.ndarray) -> None:
        if self._warp_barriers is None:
            self._warp_barriers = np.zeros(self._batch.size, np.int64)
        self._warp_barriers[lanes] = self._next

    def fence(self) -> None:
        self._fenced = self._next

    def settled(self, space: Space) -> int:
        """Every lane of the batch comes after the stamps below this."""
        return self._every_barrier if space == "shared" else self._announced

    def plainly_ordered(self, stamps: np.ndarray, lanes: np.ndarray, space: Space) -> bool:
        """A quick test for the usual cases: no stamps, a barrier since, or each thread's own."""
        if int(stamps.max()) < self.settled(space):
            return True
        return int(stamps.min()) >= self._began and bool((self.lane(stamps) == lanes).all())

    def distance(self, stamps: np.ndarray, lanes: np.ndarray) -> np.ndarray:
        """How far each stamp's thread is from each lane's, or 0 if the lane comes after it."""
        threads = self._batch.threads
        others = self.lane(stamps).astype(np.int32)
        lanes = lanes.astype(np.int32)
        blocks = lanes // threads
        first = blocks * threads
        foreign = (stamps < self._began) | (others < first) | (others >= first + threads)
        near = ~foreign & (others != lanes) & (stamps >= self._barriers[blocks])
        distance = foreign * np.int8(OTHER_BLOCK)
        if near.any():
            mates = near & ((others - first) // WARP_THREADS == (lanes - first) // WARP_THREADS)
            distance += near * np.int8(SAME_BLOCK) - mates * np.int8(SAME_BLOCK - SAME_WARP)
            if (synced := self._warp_barriers) is not None:
                both = np.minimum(synced.take(others, mode="clip"), synced[lanes])
                distance[mates & (stamps < both)] = ORDERED
        return distance * (stamps >= self._announced)

    def describe(self, stamp: int, lane: int) -> tuple[Site, str, bool]:
        """A stamp's place in the source, its thread, and whether that is in the block of `lane`."""
        _, batch = self._batches[bisect.bisect(self._batches, stamp, key=lambda b: b[0]) - 1]
        number, other = divmod(stamp, 1 << self._bits)
        same_block = batch is self._batch and other // batch.threads == lane // batch.threads
        return self._sites[number - 1], batch.name(other), same_block
