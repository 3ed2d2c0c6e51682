"""`cupy.cuda.memory`: device memory and its pool."""

from gpulab.cupy import _front
from gpulab.cupy._core.allocator import alloc, get_allocator, set_allocator
from gpulab.cupy._core.memory import BaseMemory, UnownedMemory
from gpulab.cupy._core.memory_pool import (
    Memory,
    MemoryAsyncPool,
    MemoryPool,
    malloc_async,
    malloc_managed,
)
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.cupy._core.status import OutOfMemoryError

__all__ = [
    "BaseMemory",
    "Memory",
    "MemoryAsyncPool",
    "MemoryPointer",
    "MemoryPool",
    "OutOfMemoryError",
    "UnownedMemory",
    "alloc",
    "get_allocator",
    "malloc_async",
    "malloc_managed",
    "set_allocator",
]

_front.forward_on_gpu(__name__)
