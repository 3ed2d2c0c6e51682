"""`cupy.cuda`: the GPU, its streams and its memory."""

from gpulab.cuda.context import profiling as profile
from gpulab.cupy import _front
from gpulab.cupy._core.allocator import alloc, get_allocator, set_allocator, using_allocator
from gpulab.cupy._core.device import Device, get_device_id
from gpulab.cupy._core.memory import BaseMemory, UnownedMemory
from gpulab.cupy._core.memory_pool import (
    Memory,
    MemoryAsyncPool,
    MemoryPool,
    malloc_async,
    malloc_managed,
)
from gpulab.cupy._core.pinned import (
    PinnedMemory,
    PinnedMemoryPointer,
    PinnedMemoryPool,
    alloc_pinned_memory,
    set_pinned_memory_allocator,
)
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.cupy._core.streams import (
    Event,
    ExternalStream,
    Stream,
    get_current_stream,
    get_elapsed_time,
)
from gpulab.devices.virtual import CUDA_VERSION as _CUDA_VERSION

__all__ = [
    "BaseMemory",
    "Device",
    "Event",
    "ExternalStream",
    "Memory",
    "MemoryAsyncPool",
    "MemoryPointer",
    "MemoryPool",
    "PinnedMemory",
    "PinnedMemoryPointer",
    "PinnedMemoryPool",
    "Stream",
    "UnownedMemory",
    "alloc",
    "alloc_pinned_memory",
    "get_allocator",
    "get_cuda_path",
    "get_current_stream",
    "get_device_id",
    "get_elapsed_time",
    "get_local_runtime_version",
    "is_available",
    "malloc_async",
    "malloc_managed",
    "profile",
    "set_allocator",
    "set_pinned_memory_allocator",
    "using_allocator",
]


def is_available() -> bool:
    """Always true: where there is no GPU, there is the virtual one."""
    return True


def get_cuda_path() -> None:
    """None: the virtual GPU uses no CUDA toolkit."""


def get_local_runtime_version() -> int:
    """The CUDA that the virtual GPU follows."""
    return _CUDA_VERSION


_front.forward_on_gpu(__name__)
