"""The launches and arguments that every CUDA GPU refuses."""

import math
from collections.abc import Sequence
from typing import Any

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


def launch_shape(grid: Any, block: Any, shared_bytes: Any = 0) -> tuple[Dim3, Dim3]:
    """`grid` and `block` as (x, y, z). Raises `KernelError` if a GPU would refuse them."""
    if type(grid) is type(block) is type(shared_bytes) is int and _plain(grid, block, shared_bytes):
        return (grid, 1, 1), (block, 1, 1)
    blocks = _dimensions(grid, "grid", "blocks", GRID_DIMENSIONS)
    threads = _dimensions(block, "block", "threads", BLOCK_DIMENSIONS)
    if math.prod(threads) > BLOCK_THREADS:
        raise KernelError(
            f"A block of {block} has {math.prod(threads):,} threads, and a GPU allows "
            f"{BLOCK_THREADS:,}. Use smaller blocks, and more of them."
        )
    if not isinstance(shared_bytes, int | np.integer) or not 0 <= int(shared_bytes) <= SHARED_BYTES:
        raise KernelError(
            f"The launch asks for {shared_bytes!r} bytes of dynamic shared memory. Give a whole "
            f"number from 0 to {SHARED_BYTES:,} (48 KiB), which is all that a block may have."
        )
    return blocks, threads


def _plain(grid: int, block: int, shared_bytes: int) -> bool:
    """The usual launch is checked in one line, since this is on a real GPU's path too."""
    fits = 0 < block <= BLOCK_THREADS and 0 <= shared_bytes <= SHARED_BYTES
    return fits and 0 < grid <= GRID_DIMENSIONS[0]


def _dimensions(given: Any, name: str, unit: str, limits: Dim3) -> Dim3:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int | np.integer) for size in sizes):
        raise KernelError(
            f"The {name} is {given!r}. Give a whole number of {unit}, or a tuple of up to three. "
            "To divide and round up, write (n + threads - 1) // threads."
        )
    x, y, z = (int(size) for size in [*sizes, 1, 1][:3])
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


def check_arguments(args: Sequence[Any]) -> None:
    """Raise `KernelError` unless Numba could pass each of `args` to a kernel."""
    for position, argument in enumerate(args, start=1):
        if problem := _problem(argument):
            raise KernelError(f"Argument {position} of the kernel {problem}")


def _problem(argument: Any) -> str | None:
    if isinstance(argument, tuple):
        return next(filter(None, map(_problem, argument)), None)
    if isinstance(argument, int) and not -(2**63) <= argument < 2**64:
        return f"is {argument}, which does not fit in 64 bits. Pass it as a float."
    if isinstance(argument, int | float | complex):
        return None
    if isinstance(argument, np.ma.MaskedArray):
        return "is a masked array, and a GPU has no masks. Pass array.filled(...)."
    if isinstance(getattr(argument, "dtype", None), np.dtype) and hasattr(argument, "shape"):
        return dtype_problem(argument.dtype)
    cure = "Pass arrays, numbers, or tuples of them."
    if isinstance(argument, list | range):
        cure = "Make it an array: cuda.to_device(np.array(...))."
    return f"is a {type(argument).__name__}, which a GPU cannot take. {cure}"


def dtype_problem(dtype: np.dtype) -> str | None:
    """Why a kernel cannot work on items of `dtype`, as the end of a sentence."""
    if dtype.names:
        return next(filter(None, (dtype_problem(dtype[name].base) for name in dtype.names)), None)
    if not dtype.isnative:
        return (
            f"is big-endian ({dtype.str}), and a GPU is little-endian. Convert it with "
            "array.astype(array.dtype.newbyteorder('<')), or upload its bytes and swap them there."
        )
    if dtype.kind not in "biufc" or dtype.char in "gG":
        return f"holds {dtype} items, which kernels cannot use. Convert it to numbers with astype."
    return None
