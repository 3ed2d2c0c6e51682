"""What CuPy 14.2 and the libraries under it launch, as CUPTI saw it on an H100.

A call's steps are a tuple, written as a sum: `MEMSET + 2 * KERNEL` is a memset, then two kernels.
"""

import math

Steps = tuple[str, ...]

KERNEL: Steps = ("kernel",)
MEMSET: Steps = ("memset",)
DEVICE_COPY: Steps = ("d2d",)
UPLOAD: Steps = ("h2d",)
READBACK: Steps = ("d2h",)
"""The download of one number, such as a size, for which the host waits."""

MANY_PARTS = 8
"""More small arrays than this are joined by one kernel, from a table of their addresses."""
_CUB_TILE_BYTES = 16384
_ONE_BLOCK_ITEMS = 127
_SCAN_BLOCK_ITEMS = 512
_SORT_TILE_BYTES = 19456
_MERGE_TILE_ITEMS = 1024


def cub_reduction(nbytes: int) -> Steps:
    """A whole array's sum, product or extreme. More than one tile takes a second pass."""
    return KERNEL if nbytes <= _CUB_TILE_BYTES else 2 * KERNEL


def own_reduction(items: int) -> Steps:
    """Any other reduction of a whole array, which is by CuPy's own kernel."""
    return KERNEL if items <= _ONE_BLOCK_ITEMS else 2 * KERNEL


def block_sums(items: int) -> Steps:
    """The start of CuPy's own scan: the sum of each block, and then a scan of those sums."""
    if items <= _SCAN_BLOCK_ITEMS:
        return KERNEL
    return KERNEL + scan(-(-items // _SCAN_BLOCK_ITEMS))


def scan(items: int) -> Steps:
    """CuPy's own scan. With more than one block, it ends with a scan within each."""
    return KERNEL if items <= _SCAN_BLOCK_ITEMS else block_sums(items) + KERNEL


def radix_sort(items: int, itemsize: int, *, with_indices: bool = False) -> Steps:
    """A sort of one dimension: a histogram, its scan, and a pass for each byte of the keys."""
    if items * itemsize <= _SORT_TILE_BYTES:
        return 2 * KERNEL + 2 * DEVICE_COPY if with_indices else KERNEL + DEVICE_COPY
    keys = 2 * MEMSET + 2 * KERNEL + itemsize * (MEMSET + KERNEL)
    return KERNEL + keys if with_indices else keys


def merge_sort(items: int, *, with_indices: bool = False) -> Steps:
    """A sort of many rows at once: their numbers, a sort of tiles, and two kernels a doubling."""
    doublings = math.ceil(math.log2(max(items / _MERGE_TILE_ITEMS, 1)))
    return (with_indices + 2 + 2 * doublings) * KERNEL
