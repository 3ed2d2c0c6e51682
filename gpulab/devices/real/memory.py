"""Device and pinned memory that is never freed while the GPU may still be using it."""

import contextlib
import mmap
import sys
import weakref
from collections.abc import Iterator

import cupy
import numpy as np
from cupy.cuda import runtime

from gpulab.devices.base import Memory
from gpulab.devices.real.faults import CUDA_ERRORS, OUT_OF_MEMORY
from gpulab.errors import GpuLabError, OutOfMemoryError
from gpulab.units import MiB, format_size

_HUGE_PAGE = 2 * MiB
_HOST_MEMORY = 1  # cudaMemoryTypeHost


class DeviceHeap:
    """Plain `cudaMalloc`. CuPy's pool would hand a block on while another stream still used it.

    `cudaFree` is safe because it waits for the whole device, which would stall a pipeline that
    drops an array every chunk. So frees are put off and made in batches, as Numba's are.
    """

    BATCH_BLOCKS = 16
    BATCH_BYTES = 256 * MiB

    def __init__(self) -> None:
        self._retired: list[tuple[int, int]] = []

    def allocate(self, nbytes: int) -> cupy.cuda.MemoryPointer:
        lease = _Lease()
        address = self._malloc(nbytes) if nbytes else 0
        weakref.finalize(lease, self._retire, address, nbytes).atexit = False
        memory = cupy.cuda.UnownedMemory(address, nbytes, lease, runtime.getDevice())
        return cupy.cuda.MemoryPointer(memory, 0)

    def available(self) -> Memory:
        self.release()
        free, total = runtime.memGetInfo()
        return Memory(free + cupy.get_default_memory_pool().free_bytes(), total)

    def release(self) -> None:
        """Free every retired block now."""
        # Popping is atomic, so a finalizer may run this in any thread, even inside itself.
        with contextlib.suppress(IndexError, *CUDA_ERRORS):
            while True:
                runtime.free(self._retired.pop()[0])

    def _retire(self, address: int, nbytes: int) -> None:
        self._retired.append((address, nbytes))
        sizes = [size for _, size in self._retired]
        if len(sizes) >= self.BATCH_BLOCKS or sum(sizes) >= self.BATCH_BYTES:
            self.release()

    def _malloc(self, nbytes: int) -> int:
        for _ in range(2):
            try:
                return runtime.malloc(nbytes)
            except CUDA_ERRORS as error:
                if error.status != OUT_OF_MEMORY:
                    raise
            self.release()
            cupy.get_default_memory_pool().free_all_blocks()
        free, total = self.available()
        raise OutOfMemoryError(
            f"The GPU cannot allocate {format_size(nbytes)}: {format_size(free)} of its "
            f"{format_size(total)} are free. Delete arrays you no longer need, or work in chunks."
        )


class _Lease:
    """Lives as long as any view of one allocation."""


def allocate_pinned(nbytes: int) -> np.ndarray:
    """Exactly `nbytes` of page-locked memory; CuPy's pinned pool would round up."""
    try:
        if sys.platform == "linux" and nbytes >= _HUGE_PAGE:
            return _pin_huge_pages(nbytes)
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(max(nbytes, 1)), 0)
    except (OSError, *CUDA_ERRORS) as error:
        if getattr(error, "status", OUT_OF_MEMORY) != OUT_OF_MEMORY:
            raise
        raise OutOfMemoryError(
            f"The host cannot pin {format_size(nbytes)}: pinned memory must stay in RAM. "
            "Pin a few chunks and reuse them."
        ) from error
    return np.frombuffer(memory, np.uint8, nbytes)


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
    return runtime.pointerGetAttributes(address).type == _HOST_MEMORY


def _unpin(address: int, owner: object) -> None:
    """`owner` keeps the pages mapped until the copies that use them are done."""
    with contextlib.suppress(*CUDA_ERRORS):  # after a fault there is nothing left to undo
        runtime.deviceSynchronize()
        runtime.hostUnregister(address)
