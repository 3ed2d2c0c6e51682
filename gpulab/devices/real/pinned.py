"""Page-locked and managed memory that is never freed while the GPU may still be using it."""

import contextlib
import ctypes
import mmap
import sys
import weakref
from collections.abc import Callable, Iterator

import cupy
import numpy as np
from cupy.cuda import runtime

from gpulab.devices.real.faults import CUDA_ERRORS, OUT_OF_MEMORY
from gpulab.errors import GpuLabError, OutOfMemoryError
from gpulab.units import MiB, format_size

_HUGE_PAGE = 2 * MiB


def allocate_pinned(nbytes: int) -> np.ndarray:
    """Exactly `nbytes` of page-locked memory; CuPy's pinned pool would round up."""
    try:
        if sys.platform == "linux" and nbytes >= _HUGE_PAGE:
            return _pin_huge_pages(nbytes)
        address = runtime.hostAlloc(max(nbytes, 1), 0)
    except (OSError, *CUDA_ERRORS) as error:
        if getattr(error, "status", OUT_OF_MEMORY) != OUT_OF_MEMORY:
            raise
        raise OutOfMemoryError(
            f"The host cannot pin {format_size(nbytes)}: pinned memory must stay in RAM. "
            "Pin a few chunks and reuse them."
        ) from error
    return _bytes_at(address, nbytes, runtime.freeHost)


def allocate_managed(nbytes: int) -> np.ndarray:
    return _bytes_at(runtime.mallocManaged(max(nbytes, 1)), nbytes, runtime.free)


def _bytes_at(address: int, nbytes: int, free: Callable[[int], None]) -> np.ndarray:
    block = (ctypes.c_char * nbytes).from_address(address)
    weakref.finalize(block, _free, free, address).atexit = False
    return np.frombuffer(block, np.uint8)


def _free(free: Callable[[int], None], address: int) -> None:
    with contextlib.suppress(*CUDA_ERRORS):
        runtime.deviceSynchronize()
        free(address)


def mapped_view(array: np.ndarray) -> cupy.ndarray | None:
    """A CuPy array over host memory. With unified addressing, all pinned memory is mapped."""
    if not array.size:
        return cupy.ndarray(array.shape, array.dtype)
    low, high = np.lib.array_utils.byte_bounds(array)
    found = runtime.pointerGetAttributes(low)
    if found.type not in (runtime.memoryTypeHost, runtime.memoryTypeManaged):
        return None
    memory = cupy.cuda.UnownedMemory(found.devicePointer, high - low, array, runtime.getDevice())
    first = cupy.cuda.MemoryPointer(memory, array.ctypes.data - low)
    return cupy.ndarray(array.shape, array.dtype, first, array.strides)


if sys.platform == "linux":

    def _pin_huge_pages(nbytes: int) -> np.ndarray:
        """Pinning is paid by the page, so huge pages halve its time."""
        pages = mmap.mmap(-1, nbytes + _HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        with contextlib.suppress(OSError):  # a kernel may be built without them
            pages.madvise(mmap.MADV_HUGEPAGE)
        whole = np.frombuffer(pages, np.uint8)
        aligned = whole[-whole.ctypes.data % _HUGE_PAGE :][:nbytes]
        runtime.hostRegister(aligned.ctypes.data, nbytes, 0)
        weakref.finalize(whole, _unpin, aligned.ctypes.data, pages).atexit = False
        return aligned


@contextlib.contextmanager
def pin(array: np.ndarray) -> Iterator[None]:
    """Page-lock `array` where it lies."""
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise GpuLabError("Only a contiguous array can be pinned. Use np.ascontiguousarray first.")
    if not array.nbytes or is_pinned(array):
        yield
        return
    try:
        runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
    except CUDA_ERRORS as error:
        raise GpuLabError(
            f"This array cannot be pinned where it lies ({error}). Copy it into a pinned array."
        ) from error
    try:
        yield
    finally:
        _unpin(array.ctypes.data, array)


def is_pinned(array: np.ndarray) -> bool:
    """Whether both ends of `array` are page-locked."""
    first, stop = np.lib.array_utils.byte_bounds(array)
    return array.nbytes > 0 and is_locked(first) and is_locked(stop - 1)


def is_locked(address: int) -> bool:
    return runtime.pointerGetAttributes(address).type == runtime.memoryTypeHost


def _unpin(address: int, owner: object) -> None:
    """`owner` keeps the pages mapped until the copies that use them are done."""
    with contextlib.suppress(*CUDA_ERRORS):  # after a fault there is nothing left to undo
        runtime.deviceSynchronize()
        runtime.hostUnregister(address)
