"""Pointers into device memory, and the copies that go by address."""

import ctypes
from dataclasses import dataclass

import numpy as np

from gpulab.cupy._core import costs, kinds, streams
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.device import Device
from gpulab.cupy._core.memory import BaseMemory, bytes_at
from gpulab.cupy._core.status import INVALID_VALUE, CUDARuntimeError
from gpulab.devices.virtual import VirtualArray, library

Address = int | ctypes.c_void_p


def copy(target: Address, source: Address, size: int, stream: int | None = None) -> None:
    """`cudaMemcpyAsync` in the stream with this handle, or `cudaMemcpy` if there is none."""
    if not size:
        return
    device, to, origin = virtual_gpu(), bytes_at(target, size), bytes_at(source, size)
    if isinstance(to, np.ndarray) and isinstance(origin, np.ndarray):
        np.copyto(to, origin)
        return
    queue = streams.stream_at(device, stream or 0)
    device.copy(to, origin, queue)
    if stream is None and any(isinstance(side, np.ndarray) for side in (to, origin)):
        device.synchronize(queue)


def fill(target: Address, value: int, size: int, stream: int = 0) -> None:
    """`cudaMemsetAsync` in the stream with this handle."""
    if not size:
        return
    device, to = virtual_gpu(), bytes_at(target, size)
    if not isinstance(to, VirtualArray):
        raise CUDARuntimeError(INVALID_VALUE, "memset takes a device pointer, not the host's.")
    to = library.own(device, to)
    fields = costs.kernel(kinds.Call("memset", kinds.MEMSET, (), (to,), {}))
    fields["writes"] = (to.region,)
    device.issue(streams.stream_at(device, stream), "kernel", fields)
    if not device.dry_run:
        np.asarray(to.items).fill(value & 0xFF)


@dataclass(frozen=True, repr=False)
class MemoryPointer:
    """A place in a block of device memory, which it keeps alive."""

    mem: BaseMemory
    offset: int
    device_id = 0

    @property
    def ptr(self) -> int:
        return self.mem.address(self.offset)

    @property
    def device(self) -> object:
        return Device()

    def __int__(self) -> int:
        return int(self.ptr)

    def __repr__(self) -> str:
        return f"<MemoryPointer {self.ptr:#x} in a block of {self.mem.size:,} bytes>"

    def __add__(self, offset: int) -> "MemoryPointer":
        return MemoryPointer(self.mem, self.offset + offset)

    __radd__ = __add__

    def __sub__(self, offset: int) -> "MemoryPointer":
        return self + -offset

    def copy_from(self, mem: "MemoryPointer | Address", size: int) -> None:
        """Copy `size` bytes to here in the default stream. Blocks, if they are the host's."""
        copy(self.ptr, _address(mem), size)

    def copy_from_async(
        self, mem: "MemoryPointer | Address", size: int, stream: object = None
    ) -> None:
        """The same in `stream`, or in the current one."""
        copy(self.ptr, _address(mem), size, _handle(stream))

    copy_from_host = copy_from_device = copy_from
    copy_from_host_async = copy_from_device_async = copy_from_async

    def copy_to_host(self, mem: Address, size: int) -> None:
        copy(mem, self.ptr, size)

    def copy_to_host_async(self, mem: Address, size: int, stream: object = None) -> None:
        copy(mem, self.ptr, size, _handle(stream))

    def memset(self, value: int, size: int) -> None:
        fill(self.ptr, value, size)

    def memset_async(self, value: int, size: int, stream: object = None) -> None:
        fill(self.ptr, value, size, _handle(stream))


def _address(given: MemoryPointer | Address) -> Address:
    return given.ptr if isinstance(given, MemoryPointer) else given


def _handle(stream: object) -> int:
    device = virtual_gpu()
    return device.stream_handle(streams.current_stream(device, stream))
