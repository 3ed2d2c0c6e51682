"""Where CuPy's arrays get their device memory: the current allocator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gpulab.cupy._core.memory import memory_of
from gpulab.cupy._core.memory_pool import Allocator, MemoryPool, malloc
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.devices.virtual import VirtualArray
from gpulab.devices.virtual.memory import Allocation

_default_memory_pool = MemoryPool()
_allocator: Allocator = _default_memory_pool.malloc
_thread = threading.local()


def get_default_memory_pool() -> MemoryPool:
    """The pool that arrays come from, unless `set_allocator` has been called."""
    return _default_memory_pool


def get_allocator() -> Allocator:
    """The function that gives this thread's arrays their memory."""
    return getattr(_thread, "allocator", None) or _allocator


def set_allocator(allocator: Allocator | None = None) -> None:
    """Choose the allocator of all threads. None means no pool."""
    global _allocator
    if getattr(_thread, "allocator", None):
        raise ValueError("Call set_allocator outside the `with using_allocator(...)` block.")
    _allocator = allocator or malloc


@contextmanager
def using_allocator(allocator: Allocator | None = None) -> Iterator[None]:
    """Choose this thread's allocator for a block."""
    outer, _thread.allocator = getattr(_thread, "allocator", None), allocator or malloc
    try:
        yield
    finally:
        _thread.allocator = outer


def alloc(size: int) -> MemoryPointer:
    """`size` bytes from the current allocator."""
    return get_allocator()(size)


def reserve(nbytes: int) -> Allocation:
    """Count `nbytes` as used for as long as the result lives. The caller brings the storage."""
    return alloc(nbytes).mem.for_array(nbytes)


def pointer_to(array: VirtualArray) -> MemoryPointer:
    """What `ndarray.data` gives."""
    return MemoryPointer(memory_of(array), array.offset)


def array_at(memptr: object) -> VirtualArray:
    """The bytes from `memptr` to the end of its block, for `cp.ndarray(shape, dtype, memptr)`."""
    if not isinstance(memptr, MemoryPointer):
        raise TypeError(f"memptr must be a MemoryPointer, not a {type(memptr).__name__}.")
    return memptr.mem.bytes_from(memptr.offset)
