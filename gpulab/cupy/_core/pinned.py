"""Pinned host memory as CuPy hands it out, and its pool.

Like the device's pool, this one only keeps the accounts.
"""

import ctypes
import functools
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.memory_pool import UNIT_BYTES
from gpulab.cupy._core.status import NO_MEMORY, CUDARuntimeError
from gpulab.devices.virtual.memory import made_here
from gpulab.units import format_size


class PinnedMemory:
    """A block straight from `cudaHostAlloc`."""

    def __init__(self, size: int, flags: int = 0) -> None:
        device = virtual_gpu()
        try:
            # Not filled, so that the rounding up of a pool takes no RAM.
            self._bytes = np.empty(size, np.uint8)
        except MemoryError:
            reason = f"this machine cannot pin {format_size(size)}. Work in chunks."
            raise CUDARuntimeError(NO_MEMORY, reason) from None
        self.size, self.ptr = size, self._bytes.ctypes.data if size else 0
        if size:
            with device._state.lock:
                device._state.pinned.add(self._bytes, made_here("the pinned memory"), self._bytes)

    def __int__(self) -> int:
        return self.ptr


class PinnedMemoryPointer:
    """A place in pinned memory, and a buffer from there to the end of its block."""

    mem: PinnedMemory
    ptr: int

    def __new__(cls, mem: PinnedMemory, offset: int) -> Any:
        return _buffer_class(mem.size - offset).from_address(mem.ptr + offset)

    def __init__(self, mem: PinnedMemory, offset: int) -> None:
        self.mem, self.ptr = mem, mem.ptr + offset

    def __int__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<PinnedMemoryPointer {self.ptr:#x} to {self.size():,} bytes>"

    def __add__(self, offset: int) -> "PinnedMemoryPointer":
        return PinnedMemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    __radd__ = __add__

    def __sub__(self, offset: int) -> "PinnedMemoryPointer":
        return self + -offset

    def size(self) -> int:
        return self.mem.size - (self.ptr - self.mem.ptr)


@functools.lru_cache(maxsize=64)
def _buffer_class(size: int) -> Any:
    """Before Python 3.12, only a class written in C can be a buffer."""
    return type("PinnedMemoryPointer", (PinnedMemoryPointer, ctypes.c_byte * size), {})


PinnedAllocator = Callable[[int], PinnedMemoryPointer]


def _malloc(size: int) -> PinnedMemoryPointer:
    return PinnedMemoryPointer(PinnedMemory(size), 0)


class PinnedMemoryPool:
    """An allocator that keeps freed blocks. It rounds each size up to a power of two."""

    def __init__(self, allocator: PinnedAllocator = _malloc) -> None:
        self._allocator = allocator
        self._lock = threading.Lock()
        self._free: Counter[int] = Counter()
        self._freed: deque[int] = deque()

    def malloc(self, size: int) -> PinnedMemoryPointer:
        pointer = self._allocator(_rounded(size)) if size else _malloc(0)
        self._lend(size, pointer.mem)
        return pointer

    def n_free_blocks(self) -> int:
        with self._lock:
            return self._settled().total()

    def free_all_blocks(self) -> None:
        with self._lock:
            self._settled().clear()

    def _lend(self, size: int, owner: object) -> None:
        if size:
            size = _rounded(size)
            with self._lock:
                self._free[size] = max(self._settled()[size] - 1, 0)
            weakref.finalize(owner, self._freed.append, size)

    def _settled(self) -> Counter[int]:
        while self._freed:
            self._free[self._freed.popleft()] += 1
        return self._free


def _rounded(size: int) -> int:
    return 1 << (max(int(size), UNIT_BYTES) - 1).bit_length()


_default_pool = PinnedMemoryPool()
_allocator: PinnedAllocator = _default_pool.malloc


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    """The pool behind pinned arrays, and behind the staging of each upload."""
    return _default_pool


def set_pinned_memory_allocator(allocator: PinnedAllocator | None = None) -> None:
    """Choose where pinned memory comes from. None means no pool."""
    global _allocator
    _allocator = allocator or _malloc


def alloc_pinned_memory(size: int) -> PinnedMemoryPointer:
    """At least `size` pinned bytes, for `np.frombuffer`."""
    return _allocator(size)


def count_as_pooled(size: int, owner: object) -> None:
    """Have the current pool, if there is one, lend `size` bytes for as long as `owner` lives."""
    if isinstance(pool := getattr(_allocator, "__self__", None), PinnedMemoryPool):
        pool._lend(size, owner)
