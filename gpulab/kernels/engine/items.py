"""How NumPy's types and arrays meet the templates in these `.cu` files."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import CudaFunction, RawLaunch
from gpulab.schedule.work import KernelWork

ITEMS_PER_THREAD = 4
"""Enough that starting blocks is not what limits a kernel."""

_C_TYPES = {
    "b1": "Bool",
    "i1": "signed char",
    "u1": "unsigned char",
    "i2": "short",
    "u2": "unsigned short",
    "i4": "int",
    "u4": "unsigned",
    "i8": "long long",
    "u8": "unsigned long long",
    "f2": "Half",
    "f4": "float",
    "f8": "double",
    "c8": "Complex<float>",
    "c16": "Complex<double>",
}
ITEM_TYPES = tuple(map(np.dtype, _C_TYPES))


@functools.cache
def instance(file: str, name: str, *dtypes: np.dtype) -> CudaFunction:
    """The kernel `name` in `file`, with these types for its template parameters."""
    if dtypes:
        name += f"<{', '.join(_C_TYPES[f'{d.kind}{d.itemsize}'] for d in dtypes)}>"
    return CudaFunction(Path(__file__).with_name(file), name)


def exact_type(item: np.dtype) -> np.dtype:
    """`Exact` in items.cuh: the type in which items are compared."""
    return np.dtype("f8" if item.kind in "fc" else "u8" if item == np.uint64 else "i8")


@functools.lru_cache(maxsize=256)
def streaming_work(
    items: int, nbytes: int, blocks: int, block_size: int, float64_ops: int = 0
) -> KernelWork:
    """A kernel whose cost is one orderly pass over `nbytes`, read and written together."""
    return KernelWork(
        blocks,
        block_size,
        memory_bytes=nbytes,
        global_requests=items / 32,
        global_sectors=nbytes / 32,
        float64_ops=float64_ops / 32,
    )


def elementwise(
    function: CudaFunction,
    twin: Callable[..., object],
    arrays: tuple[DeviceArray, ...],
    items: int,
    scalars: tuple[np.generic, ...],
    block_size: int,
) -> RawLaunch:
    """A launch of `function(*arrays, items, *scalars)`, which writes its last array."""
    blocks = min(-(-items // (block_size * ITEMS_PER_THREAD)), 2**31 - 1)
    nbytes = arrays[0].nbytes + sum(array.nbytes for array in arrays[1:] or arrays)
    return RawLaunch(
        function,
        twin,
        (*arrays, np.int64(items), *scalars),
        (len(arrays) - 1,),
        streaming_work(2 * items, nbytes, blocks, block_size),
    )
