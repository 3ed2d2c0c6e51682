"""A kernel whose work can be dialled: `rounds` multiply-adds on each float32 item, in place."""

import math
from pathlib import Path

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import CudaFunction, RawLaunch
from gpulab.schedule.costs import WARP_THREADS
from gpulab.schedule.work import KernelWork

ITEM_BYTES = 4

_FUNCTION = CudaFunction(Path(__file__).with_suffix(".cu"), "busy")
_INDEX_OPS = 8
"""Working out the index and the address, and the guard."""


def busy_launch(x: DeviceArray, rounds: int, block_threads: int) -> RawLaunch:
    """The kernel on all of `x`."""
    args = (x, np.uint64(x.size), np.int32(rounds))
    return RawLaunch(_FUNCTION, busy_twin, args, (0,), busy_work(x.size, rounds, block_threads))


def busy_twin(x: np.ndarray, count: np.uint64, rounds: np.int32) -> None:
    """Each round takes a value a thousandth of the way to 1, so many rounds have a closed form."""
    x[:count] = 1 + (x[:count] - 1) * 0.999 ** int(rounds)


def busy_work(count: int, rounds: int, block_threads: int) -> KernelWork:
    """What the kernel asks of a GPU for `count` items."""
    whole_blocks, tail = divmod(count, block_threads)
    warps = whole_blocks * math.ceil(block_threads / WARP_THREADS) + math.ceil(tail / WARP_THREADS)
    return KernelWork(
        blocks=math.ceil(count / block_threads),
        block_threads=block_threads,
        memory_bytes=2 * count * ITEM_BYTES,
        global_requests=2 * warps,
        global_sectors=2 * math.ceil(count / 8),
        float32_ops=warps * rounds,
        integer_ops=warps * _INDEX_OPS,
    )
