"""How many times an atomic operation has to be served, and how widely its passes are spread."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpulab.simt.runtime import locality, traffic
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import BANK_BYTES, Buffer
from gpulab.simt.runtime.sites import Site
from gpulab.simt.runtime.traffic import SECTOR_BYTES, Request

_MOST_KEPT = 4096
_SECTORS_A_LINE = 4
_RUNNING_THREADS = 1 << 18
"""About as many as a large card holds at once."""


class Contention:
    """Follows one atomic operation through a launch."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._counts: dict[tuple[str, float], float] = defaultdict(float)
        self._batch: BlockBatch | None = None
        self._come = np.zeros((1, 1), bool)
        """The lanes of that batch that have been here."""
        self._sectors = np.empty(0, np.int64)
        self._turns = self._most_turns = self._across = 0.0
        """`_across` is the spread of one turn's sectors with those of the next."""

    def totals(self) -> Iterator[tuple[str, float, float, float]]:
        """Each count's name in `KernelWork` and its amount, with a `Scatter`'s spread and turns."""
        for (name, spread), count in self._counts.items():
            turns = max(min(self._most_turns, self._across / spread), 1) if spread else 1
            yield name, count, spread, turns

    def add(
        self, buffer: Buffer, item: np.dtype, lanes: ActiveMask, cells: np.ndarray, times: float
    ) -> None:
        site, memory, weights = self._site, buffer.memory, lanes.batch.warp_weights
        if lanes.batch is not self._batch:
            self._batch, self._turns, self._come = lanes.batch, 0, np.zeros((1, 1), bool)
        # The maximum or minimum of floats is a load, and a swap only if that changes the item.
        only_loads = item.kind == "f" and site.idempotent
        # Shared memory adds floats and 64-bit integers in a loop around a swap.
        slow = item.kind == "f" or (memory.space == "shared" and item.itemsize > BANK_BYTES)
        kind = "float" if slow and not only_loads else "integer"
        request = next(traffic.requests(site, buffer, item, lanes, cells))
        units = float(request.costs() @ weights)
        # Shared memory has an instruction that counts the lanes at each word, and returns nothing.
        counts_lanes = memory.space == "shared" and site.increments and not (site.acquires or slow)
        if counts_lanes or _is_combined(site, item, lanes, cells):
            passes = units
        elif memory.space == "shared" and slow:
            passes = float(locality.swap_turns(request) @ weights)
        else:
            passes = float(locality.atomic_passes(request) @ weights)
        if only_loads:  # The threads that run first all find the first value, and swap.
            passes = units + passes * _running(lanes.batch) * (not self._turns)
        if memory.space == "shared":
            self._counts[f"shared_{kind}_atomics", 0] += passes * times
        else:
            spread = self._spread(request, lanes, memory.nbytes)
            self._counts[f"{kind}_atomics", spread] += passes * times
            self._counts[f"repeated_{kind}_atomics", 0] += (passes - units) * times
            if site.must_succeed and not (cells != cells[0]).any():
                self._queue(lanes)
        self._turns += times
        self._most_turns = max(self._most_turns, self._turns)

    def _spread(self, request: Request, lanes: ActiveMask, most: int) -> float:
        warps, sectors = request.sectors
        if self._turns and self._turns < _MOST_KEPT:
            both = self._sectors, sectors[:_MOST_KEPT]
            which = np.repeat([0, 1], [*map(len, both)])
            self._across = locality.spread_bytes(np.concatenate(both), which, most)
        self._sectors = sectors[:_MOST_KEPT]
        if lanes.alone:
            return float(max(most, SECTOR_BYTES))
        blocks = warps // lanes.batch.block_warps
        firsts = sectors[np.flatnonzero(np.diff(blocks, prepend=-1))]
        if len(sectors) >= lanes.count / 2 or (np.diff(firsts) < 0).any():
            return _spread_bytes(sectors, blocks, most)
        # If block after block has the next part, only those of the running blocks are in use.
        share = _running(lanes.batch)
        together = blocks <= blocks[0] + max(len(lanes.batch.blocks) * share, 2)
        return _spread_bytes(sectors[together], blocks[together], most, share)

    def _queue(self, lanes: ActiveMask) -> None:
        """Count each thread once, however often it tries."""
        new, self._come = lanes.table & ~self._come, lanes.table | self._come
        threads, is_lock = float(new.sum(axis=1) @ lanes.batch.weights), self._site.constant_operand
        self._counts["queued_swaps", 0] += threads * (2 if is_lock else 1)


def _spread_bytes(sectors: np.ndarray, blocks: np.ndarray, most: int, share: float = 1) -> float:
    """The L2 cache deals whole lines out to its atomic units, however little of one is used."""
    lines = sectors // _SECTORS_A_LINE
    if not np.ptp(lines):
        return locality.spread_bytes(sectors, blocks, most, share)
    return _SECTORS_A_LINE * locality.spread_bytes(lines, blocks, most // _SECTORS_A_LINE, share)


def _running(batch: BlockBatch) -> float:
    """The share of the grid that runs at once."""
    return min(_RUNNING_THREADS / (math.prod(batch.grid) * batch.threads), 1)


def _is_combined(site: Site, item: np.dtype, lanes: ActiveMask, cells: np.ndarray) -> bool:
    """Whether a compiler sees that a block's lanes have one address, and can add their values."""
    if item.kind == "f" or site.kind != "atomic" or not site.computed_address:
        return False
    same = (cells[1:] == cells[:-1]) | (lanes.rows[1:] != lanes.rows[:-1])
    return (item.itemsize <= BANK_BYTES or site.constant_operand) and bool(same.all())
