"""Device memory as CuPy hands it out: blocks, and pointers into them."""

import ctypes
import weakref
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

import numpy as np

from gpulab.cupy._core import status
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.status import CUDARuntimeError
from gpulab.devices.virtual import VirtualArray, VirtualDevice, VirtualPointer
from gpulab.devices.virtual.memory import Allocation, garbage_bytes
from gpulab.unbacked import HostArray, UnbackedArray, address_of, bounds_of

_OFFSET_BITS = 80
"""A `VirtualPointer` has its allocation's number above these bits."""
_BYTE = np.dtype(np.uint8)


@dataclass(slots=True)
class _BlockRecord:
    """What is known of one allocation. It must not keep that alive."""

    device: VirtualDevice
    size: int
    stored: int
    """How many of its bytes have storage, or will: an array does not fill a rounded block."""
    items: HostArray | None = None


_blocks: weakref.WeakKeyDictionary[Allocation, _BlockRecord] = weakref.WeakKeyDictionary()
_by_number: weakref.WeakValueDictionary[int, Allocation] = weakref.WeakValueDictionary()


class _Pool(Protocol):
    def free_bytes(self) -> int: ...


pools: weakref.WeakSet[_Pool] = weakref.WeakSet()


def free_and_total() -> tuple[int, int]:
    """The GPU's memory, in bytes. What a pool holds is not free, even if no array uses it."""
    free, total = virtual_gpu().memory()
    return max(free - sum(pool.free_bytes() for pool in list(pools)), 0), total


class BaseMemory:
    """One block of device memory. It is freed with the last pointer or array that uses it."""

    device_id = 0

    def __init__(self, allocation: Allocation, block: _BlockRecord) -> None:
        self._allocation, self._block = allocation, _blocks.setdefault(allocation, block)
        self.size = self._block.size

    @classmethod
    def take(cls, size: int) -> "BaseMemory":
        """A new block, counted against the GPU's memory. It gets storage when first used."""
        device = virtual_gpu()
        return BaseMemory(device.reserve(size), _BlockRecord(device, size, size))

    @property
    def ptr(self) -> int:
        return self.address(0)

    def __int__(self) -> int:
        return int(self.ptr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseMemory) and self._allocation.id == other._allocation.id

    def __hash__(self) -> int:
        return self._allocation.id

    def address(self, offset: int) -> int:
        _by_number[self._allocation.id + 1] = self._allocation
        if self._block.items is not None and 0 <= offset < self._block.stored:
            return VirtualPointer(self.bytes_from(offset))
        return ((self._allocation.id + 1) << _OFFSET_BITS) + offset if self.size else 0

    def bytes_from(self, offset: int) -> VirtualArray:
        block = self._block
        if block.items is None:
            make = UnbackedArray if block.device.dry_run else garbage_bytes
            block.items = make((block.stored,), _BYTE)
        return VirtualArray(block.device, self._allocation, block.items)[offset:]

    def for_array(self, nbytes: int) -> Allocation:
        """Hand this block to an array, which brings the storage for its `nbytes`."""
        self._block.stored = nbytes
        return self._allocation


def memory_of(array: VirtualArray) -> BaseMemory:
    """The block that `array` lies in."""
    items = array.items
    start = address_of(items) - array.offset
    seen = bounds_of(items)[1] - start if array.size else 0
    assert isinstance(array.owner, VirtualDevice)
    memory = BaseMemory(array.allocation, _BlockRecord(array.owner, seen, seen))
    block = memory._block
    block.stored = max(block.stored, seen)
    memory.size = block.size = max(block.size, seen)
    if isinstance(items, UnbackedArray):
        block.items = items.strided((block.stored,), (1,), -array.offset, _BYTE)
    else:
        block.items = host_bytes(start, block.stored, owner=items)
    return memory


def host_bytes(address: int, size: int, owner: object = None) -> np.ndarray:
    """The bytes at an address of this process. As in C, nothing checks that they exist."""
    interface = {"version": 3, "data": (address, False), "shape": (size,), "typestr": "|u1"}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def is_on_device(address: int) -> bool:
    return bool(address >> _OFFSET_BITS)


def bytes_at(address: int | ctypes.c_void_p, size: int) -> VirtualArray | np.ndarray:
    """The `size` bytes at an address on the device or on the host."""
    address = (address.value or 0) if isinstance(address, ctypes.c_void_p) else int(address)
    if address and not is_on_device(address):
        return host_bytes(address, size)
    number, offset = divmod(address, 1 << _OFFSET_BITS)
    allocation = _by_number.get(number)
    if allocation is None or offset + size > _blocks[allocation].stored:
        raise CUDARuntimeError(
            status.INVALID_VALUE,
            f"the {size:,} bytes at this pointer do not lie in one live allocation. Check the "
            "size, and keep the array that the pointer came from.",
        )
    return BaseMemory(allocation, _blocks[allocation]).bytes_from(offset)[:size]


class UnownedMemory(BaseMemory):
    """Device memory that `owner` keeps alive, by its address."""

    def __init__(self, ptr: int, size: int, owner: object, device_id: int = -1) -> None:
        given = ptr.array if isinstance(ptr, VirtualPointer) else bytes_at(ptr, size)
        if not isinstance(given, VirtualArray):
            raise CUDARuntimeError(
                status.INVALID_VALUE, "this pointer is the host's. Give a device array's."
            )
        whole = memory_of(given)
        super().__init__(whole._allocation, whole._block)
        self.size, self._start, self._owner = size, given.offset, owner

    def address(self, offset: int) -> int:
        return BaseMemory(self._allocation, self._block).address(self._start + offset)

    def bytes_from(self, offset: int) -> VirtualArray:
        return super().bytes_from(self._start + offset)
