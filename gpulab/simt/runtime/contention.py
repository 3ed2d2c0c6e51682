"""How many times an atomic operation has to be served, for the warps of one batch."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from gpulab.simt.runtime import locality, traffic
from gpulab.simt.runtime.limits import RESIDENT_THREADS
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import BANK_BYTES, Buffer
from gpulab.simt.runtime.sites import Site
from gpulab.simt.runtime.traffic import SECTOR_BYTES

_MOST_KEPT = 4096


class AtomicCost(NamedTuple):
    kind: Literal["integer", "float"]
    """Which of the two it is as slow as."""
    passes: float
    repeats: float
    """Those of `passes` that are for a lane which repeats another's address."""
    spread: float


@dataclass(slots=True)
class Drift:
    """Follows one atomic operation round a loop, in which real warps do not keep in step.

    They drift apart as a random walk does, by the root of the turns so far. That spreads their
    atomics more widely, if each turn has addresses of its own.
    """

    batch: BlockBatch | None = None
    sectors: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    turns: float = 0

    def widen(
        self, spread: float, batch: BlockBatch, sectors: np.ndarray, most: int, times: float
    ) -> float:
        """Note a turn that stands for so many, and give its spread."""
        earlier, turns = self.sectors, self.turns * (batch is self.batch)
        self.batch, self.sectors, self.turns = batch, sectors[:_MOST_KEPT].copy(), turns + times
        if not turns:
            return spread
        which = np.repeat([0, 1], [len(earlier), len(self.sectors)])
        across = locality.spread_bytes(np.concatenate([earlier, self.sectors]), which, most)
        return max(spread, min(across, locality.rounded(spread * math.sqrt(turns + times / 2))))


def cost(
    site: Site,
    buffer: Buffer,
    item: np.dtype,
    lanes: ActiveMask,
    cells: np.ndarray,
    drift: Drift,
    times: float,
) -> AtomicCost:
    memory, weights = buffer.memory, lanes.batch.warp_weights
    # The maximum or minimum of floats is a load, and a swap only if that changes the item.
    only_loads = item.kind == "f" and site.idempotent
    # Shared memory adds floats and 64-bit integers in a loop around a swap.
    slow = item.kind == "f" or (memory.space == "shared" and item.itemsize > BANK_BYTES)
    kind: Literal["integer", "float"] = "float" if slow and not only_loads else "integer"
    if lanes.alone:
        return AtomicCost(kind, lanes.warps, 0, float(max(memory.nbytes, SECTOR_BYTES)))
    request = next(traffic.requests(site, buffer, item, lanes, cells))
    passes = units = float(request.costs() @ weights)
    combined = item.kind != "f" and site.kind == "atomic" and _is_uniform(site, lanes, cells)
    if not combined and not only_loads:
        passes = float(locality.atomic_passes(request) @ weights)
    warps, sectors = request.sectors
    blocks, running = warps // lanes.batch.block_warps, 1.0
    if len(sectors) < lanes.count / 2:
        # If blocks have parts of their own, only those of the running blocks are in use.
        running = RESIDENT_THREADS / (math.prod(lanes.batch.grid) * lanes.batch.threads)
    spread = locality.spread_bytes(sectors, blocks, memory.nbytes, min(running, 1))
    if memory.space == "global":
        spread = drift.widen(spread, lanes.batch, sectors, memory.nbytes, times)
    return AtomicCost(kind, passes, passes - units, spread)


def _is_uniform(site: Site, lanes: ActiveMask, cells: np.ndarray) -> bool:
    """Whether a compiler can see that a block's lanes have one address, and so combine them."""
    same = (cells[1:] == cells[:-1]) | (lanes.rows[1:] != lanes.rows[:-1])
    return site.computed_address and bool(same.all())
