"""The limits that every CUDA GPU sets on a launch."""

import functools
import math
from numbers import Integral

import numpy as np

from gpulab.errors import KernelError
from gpulab.units import KiB

Dim3 = tuple[int, int, int]

WARP_THREADS = 32
BLOCK_THREADS = 1024
BLOCK_DIMENSIONS = (1024, 1024, 64)
GRID_DIMENSIONS = (2**31 - 1, 65535, 65535)
SHARED_BYTES = 48 * KiB
CONSTANT_BYTES = 64 * KiB
LOCAL_BYTES = 512 * KiB
THREAD_REGISTERS, BLOCK_REGISTERS = 255, 1 << 16
RESIDENT_THREADS = 1 << 19
"""More than any GPU holds at once, which is the limit of a cooperative launch."""


def launch_shape(grid: object, block: object, shared_bytes: object = 0) -> tuple[Dim3, Dim3]:
    """`grid` and `block` as (x, y, z). Raises `KernelError` if a GPU would refuse them."""
    # Every launch comes here, on a real GPU too, and a loop repeats one shape.
    sizes = (*grid, *block) if type(grid) is tuple and type(block) is tuple else (grid, block)
    if type(shared_bytes) is int and set(map(type, sizes)) == {int}:
        return _remembered_shape(grid, block, shared_bytes)
    return _checked_shape(grid, block, shared_bytes)


def _checked_shape(grid: object, block: object, shared_bytes: object) -> tuple[Dim3, Dim3]:
    blocks = _dimensions(grid, "grid", "blocks", GRID_DIMENSIONS)
    threads = _dimensions(block, "block", "threads", BLOCK_DIMENSIONS)
    if math.prod(threads) > BLOCK_THREADS:
        raise KernelError(
            f"A block of {block} has {math.prod(threads):,} threads, and a GPU allows "
            f"{BLOCK_THREADS:,}. Use smaller blocks, and more of them."
        )
    if not isinstance(shared_bytes, Integral) or not 0 <= int(shared_bytes) <= SHARED_BYTES:
        raise KernelError(
            f"The launch asks for {shared_bytes!r} bytes of dynamic shared memory. Give a whole "
            f"number from 0 to {SHARED_BYTES:,} (48 KiB), which is all that a block may have."
        )
    return blocks, threads


_remembered_shape = functools.lru_cache(maxsize=64)(_checked_shape)


def _dimensions(given: object, name: str, unit: str, limits: Dim3) -> Dim3:
    parts = given if isinstance(given, tuple | list) else [given]
    sizes = [int(size) for size in parts if isinstance(size, int | np.integer)]
    if not 1 <= len(sizes) == len(parts) <= 3:
        raise KernelError(
            f"The {name} is {given!r}. Give a whole number of {unit}, or a tuple of up to three. "
            "To divide and round up, write (n + threads - 1) // threads."
        )
    x, y, z = [*sizes, 1, 1][:3]
    for axis, size, limit in zip("xyz", (x, y, z), limits, strict=True):
        if not 1 <= size <= limit:
            cure = "Round up, and skip the launch if there is no work."
            if size > limit:
                cure = "The order is kernel[blocks, threads]; a thread may take several items."
            raise KernelError(
                f"The {name} has {size:,} {unit} along {axis}, and a GPU allows 1 to {limit:,}. "
                + cure
            )
    return x, y, z
