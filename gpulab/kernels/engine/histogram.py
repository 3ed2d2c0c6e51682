"""Launches of histogram.cu."""

import functools

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import exact_type, instance
from gpulab.schedule.work import KernelWork, Scatter

SHARED_BINS = 8192
"""With more bins than this, each item is counted straight into global memory."""
_MAX_BLOCKS = 768
_ITEMS_PER_BLOCK = 4096
_TWIN_ITEMS = 1 << 18


def histogram(
    x: DeviceArray,
    edges: DeviceArray,
    counts: DeviceArray,
    limits: tuple[float, float],
    block_size: int,
) -> RawLaunch:
    """Add to the int64 `counts` those of `x` within `limits`, by the float64 `edges`."""
    scalars = np.int64(x.size), np.int32(counts.size), *map(exact_type(x.dtype).type, limits)
    return RawLaunch(
        instance("histogram.cu", "histogram", x.dtype),
        _histogram,
        (x, edges, counts, *scalars),
        (2,),
        _work(x.size, x.nbytes, counts.size, block_size),
    )


@functools.lru_cache(maxsize=64)
def _work(items: int, nbytes: int, bins: int, block_size: int) -> KernelWork:
    """For items that spread over the bins. A block takes enough to be worth its own bins."""
    is_shared, warps = bins <= SHARED_BINS, items / 32
    blocks = min(-(-items // max(_ITEMS_PER_BLOCK, 4 * bins * is_shared)), _MAX_BLOCKS)
    return KernelWork(
        blocks,
        block_size,
        shared_bytes=4 * SHARED_BINS,
        memory_bytes=nbytes + 16 * bins,
        global_requests=3 * warps,  # the item, and its bin's two edges
        global_sectors=nbytes / 32,
        float64_ops=10 * warps,
        stalls=warps,
        shared_integer_atomics=3 * warps * is_shared,  # the busiest of 32 banks, for 32 lanes
        integer_atomics=(Scatter(8 * bins, blocks * bins / 4 if is_shared else items),),
    )


def _histogram(
    x: np.ndarray, edges: np.ndarray, counts: np.ndarray, n: int, bins: int, least: int, most: int
) -> None:
    for start in range(0, n, _TWIN_ITEMS):
        piece = x[start : start + _TWIN_ITEMS]
        kept = piece[(least <= piece) & (piece <= most)]
        counts += np.histogram(kept.astype(np.float64), edges)[0]
