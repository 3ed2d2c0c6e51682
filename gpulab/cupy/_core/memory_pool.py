"""CuPy's pool of device memory.

A pool only keeps the accounts. Each array has storage of its own, which goes when the array does.
"""

import gc
import itertools
import os
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from gpulab.cupy._core import costs, streams
from gpulab.cupy._core.arena import Arena, PoolChunk
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.memory import BaseMemory, free_and_total, pools
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.cupy._core.status import NO_MEMORY, CUDARuntimeError, OutOfMemoryError
from gpulab.devices.virtual import VirtualDevice

UNIT_BYTES = 512

Allocator = Callable[[int], MemoryPointer]

_lock = threading.RLock()
_block_numbers = itertools.count()


class Memory(BaseMemory):
    """A block straight from `cudaMalloc`."""

    def __init__(self, size: int) -> None:
        if size > (free := free_and_total()[0]):
            raise CUDARuntimeError(
                NO_MEMORY, f"out of memory: {size:,} bytes are wanted, and {free:,} are free."
            )
        vars(self).update(vars(BaseMemory.take(size)))


def malloc(size: int) -> MemoryPointer:
    """The allocator that has no pool, and so pays for `cudaMalloc` and `cudaFree` each time."""
    device = virtual_gpu()
    device.spend(costs.malloc_seconds(device.profile, size))
    return MemoryPointer(Memory(size), 0)


malloc_managed = malloc_async = malloc
"""The virtual GPU has one kind of device memory, and moves no pages."""


@dataclass
class _Accounts:
    """What one pool holds on one GPU."""

    total: int = 0
    used: int = 0
    arenas: dict[int, Arena] = field(default_factory=lambda: defaultdict(Arena))
    """By stream: another stream may not have a chunk that queued work could still be using."""
    freed: deque[tuple[Arena, PoolChunk]] = field(default_factory=deque)
    """The collector may free an array in the middle of anything, so that only leaves a note."""


class MemoryPool:
    """An allocator that keeps freed blocks for later arrays."""

    def __init__(self, allocator: Allocator | None = None) -> None:
        self._allocator = None if allocator is malloc else allocator
        self._accounts: dict[tuple[VirtualDevice, bool], _Accounts] = defaultdict(_Accounts)
        self._limit: int | None = None
        pools.add(self)

    def malloc(self, size: int) -> MemoryPointer:
        """`size` bytes, rounded up to 512, for use in the current stream."""
        size = -(-size // UNIT_BYTES) * UNIT_BYTES
        if not size:
            return MemoryPointer(BaseMemory.take(0), 0)
        with _lock:
            accounts = self._settled()
            arena = accounts.arenas[streams.interface_stream(virtual_gpu())]
            chunk = arena.take(size) or self._new_block(size)
            try:
                memory = BaseMemory.take(size)
            except MemoryError:  # Numba's arrays have taken the room that the pool held.
                arena.give_back(chunk)
                raise OutOfMemoryError(size, accounts.total) from None
            accounts.used += size
            weakref.finalize(memory.for_array(size), accounts.freed.append, (arena, chunk))
        return MemoryPointer(memory, 0)

    def free_all_blocks(self, stream: object = None) -> None:
        """Give back the blocks that no array uses: those of `stream`, or of every stream."""
        device = virtual_gpu()
        with _lock:
            accounts = self._settled()
            queue = device.stream_handle(streams.current_stream(device, stream)) or streams.LEGACY
            for handle, arena in accounts.arenas.items():
                if stream is None or handle == queue:
                    accounts.total -= arena.release()

    def used_bytes(self) -> int:
        """The bytes that live arrays take."""
        return self._settled().used

    def total_bytes(self) -> int:
        """The bytes that the pool holds, used or not."""
        return self._settled().total

    def free_bytes(self) -> int:
        accounts = self._settled()
        return accounts.total - accounts.used

    def n_free_blocks(self) -> int:
        with _lock:
            return sum(len(arena.free) for arena in self._settled().arenas.values())

    def set_limit(self, size: float | None = None, fraction: float | None = None) -> None:
        """Let the pool hold at most `size` bytes, or a `fraction` of the GPU's. 0 lifts that."""
        if size is not None and fraction is not None:
            raise ValueError("A limit is a size or a fraction. Give only one.")
        if (size or 0) < 0 or not 0 <= (fraction or 0) <= 1:
            raise ValueError(
                f"The limit is {size or fraction}. Give a size from 0, or a fraction from 0 to 1."
            )
        self._limit = int(size or (fraction or 0) * virtual_gpu().memory().total)

    def get_limit(self) -> int:
        """In bytes, or 0 if there is none. It starts as CUPY_GPU_MEMORY_LIMIT says."""
        if self._limit is None:
            given = os.environ.get("CUPY_GPU_MEMORY_LIMIT", "0")
            if given.endswith("%"):
                self.set_limit(fraction=float(given[:-1]) / 100)
            else:
                self.set_limit(int(given))
        return self._limit or 0

    def _settled(self) -> _Accounts:
        """The current GPU's accounts, up to date. Dry runs have their own."""
        device = virtual_gpu()
        with _lock:
            accounts = self._accounts[device, device.dry_run]
            while accounts.freed:
                arena, chunk = accounts.freed.popleft()
                arena.give_back(chunk)
                accounts.used -= chunk.size
        return accounts

    def _new_block(self, size: int) -> PoolChunk:
        if not self._has_room(size):
            gc.collect()
            self.free_all_blocks()
            if not self._has_room(size):
                raise OutOfMemoryError(size, self.total_bytes(), self.get_limit())
        if self._allocator:
            self._allocator(size)
        self._settled().total += size
        return PoolChunk(size, next(_block_numbers), 0, size)

    def _has_room(self, size: int) -> bool:
        limit = self.get_limit()
        return size <= free_and_total()[0] and (not limit or self.total_bytes() + size <= limit)


class MemoryAsyncPool(MemoryPool):
    """CUDA's own stream-ordered pool, for which CuPy's stands here."""

    def __init__(self, pool_handles: object = "current") -> None:
        super().__init__()
