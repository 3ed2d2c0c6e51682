"""How many times an atomic operation has to be served, for the warps of one batch."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gpulab.simt.runtime import locality, traffic
from gpulab.simt.runtime.limits import RESIDENT_THREADS
from gpulab.simt.runtime.masks import ActiveMask
from gpulab.simt.runtime.memory import BANK_BYTES, Buffer
from gpulab.simt.runtime.sites import Site
from gpulab.simt.runtime.traffic import SECTOR_BYTES


class AtomicCost(NamedTuple):
    kind: Literal["integer", "float"]
    """Which of the two it is as slow as."""
    passes: float
    repeats: float
    """Those of `passes` that are for a lane which repeats another's address."""
    spread: float


def cost(
    site: Site, buffer: Buffer, item: np.dtype, lanes: ActiveMask, cells: np.ndarray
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
    return AtomicCost(kind, passes, passes - units, spread)


def _is_uniform(site: Site, lanes: ActiveMask, cells: np.ndarray) -> bool:
    """Whether a compiler can see that a block's lanes have one address, and so combine them."""
    same = (cells[1:] == cells[:-1]) | (lanes.rows[1:] != lanes.rows[:-1])
    return site.computed_address and bool(same.all())
