"""What the lab's texture kernels ask of a GPU, for predicting the cases that no one recorded."""

from dataclasses import replace

import numpy as np

from gpulab.experiments.table import Row
from gpulab.profiles import Profile
from gpulab.schedule.caches import LINE_BYTES
from gpulab.schedule.costs import SECTOR_BYTES
from gpulab.schedule.kernel_model import estimate
from gpulab.schedule.work import TEXTURE_LANES, WARP_THREADS, KernelWork, Scatter

ITEM_BYTES = 4


def streaming(threads: int, block_threads: int, requests: int, nbytes: int) -> KernelWork:
    """Each thread makes so many coalesced requests, and all of them move `nbytes` from memory."""
    warps = threads / WARP_THREADS
    return KernelWork(
        threads // block_threads,
        block_threads,
        memory_bytes=nbytes,
        global_requests=warps * requests,
        global_sectors=warps * requests * WARP_THREADS * ITEM_BYTES / SECTOR_BYTES,
    )


def with_fetches(
    work: KernelWork, items: np.ndarray, fetches: int, missing: Scatter | None = None
) -> KernelWork:
    """`work`, with so many fetches by each thread, and an addition for each.

    `items` has a row for each thread of some warps: the float32s that one of its fetches blends.
    If threads land anywhere, `missing` has the texture's bytes, and how many of a thread's fetches
    need sectors that its earlier ones did not.
    """

    def a_warp(lanes: int, unit_bytes: int) -> float:
        units = np.sort(items.reshape(len(items) // lanes, -1) * ITEM_BYTES // unit_bytes)
        return (len(units) + int(np.count_nonzero(np.diff(units)))) * WARP_THREADS / len(items)

    requests = work.warps * fetches
    sectors = work.warps * a_warp(WARP_THREADS, SECTOR_BYTES)
    gathers = (Scatter(missing.spread_bytes, missing.amount * sectors),) if missing else ()
    passes = requests * a_warp(TEXTURE_LANES, LINE_BYTES)
    return replace(work, float32_ops=requests, texture_passes=passes, gathers=gathers)


def timing(work: KernelWork, profile: Profile) -> Row | None:
    """As a sweep times it, with the cache emptied first. None if there is no texture rate."""
    if not (profile.memory and profile.memory.texture_rate):
        return None
    return {"seconds": estimate(work, profile, resident=0).seconds, "spread": 0.0}
