"""Arrays in the virtual GPU's memory."""

from typing import NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.base import Device
from gpulab.devices.handles import ArrayFlags, Shape
from gpulab.devices.virtual.memory import Allocation
from gpulab.errors import GpuLabError
from gpulab.schedule.intervals import array_region
from gpulab.schedule.operations import Region
from gpulab.unbacked import HostArray, Order, address_of


class VirtualArray:
    """The virtual GPU's `cupy.ndarray`. Views are free, and only `get` shows the host its items."""

    def __init__(self, device: Device, allocation: Allocation, base: int, items: HostArray) -> None:
        self.owner = device
        self.allocation = allocation
        self.items = items
        """The data, for the device's own use: nothing checks an access through this."""
        self.shape: tuple[int, ...] = items.shape
        self.strides: tuple[int, ...] = items.strides
        self.dtype: np.dtype = items.dtype
        self.ndim, self.itemsize = items.ndim, items.itemsize
        self.size, self.nbytes = items.size, items.nbytes
        self.flags: ArrayFlags = items.flags
        self._base = base
        self._region: Region | None = None

    @property
    def offset(self) -> int:
        """Bytes from the start of the allocation to the first item."""
        return address_of(self.items) - self._base

    @property
    def region(self) -> Region:
        if self._region is None:
            self._region = array_region(self.allocation.id, self.offset, self.items)
        return self._region

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: object) -> Self:
        if (view := view_at(self.items, key)) is None:
            raise GpuLabError(
                f"A device array takes integers and slices as indices, not {key!r}. "
                "Copy it to the host first, or gather in a kernel."
            )
        return self._with(view)

    def view(self, dtype: DTypeLike) -> Self:
        return self._with(self.items.view(dtype))

    def reshape(self, shape: Shape, order: Order = "C") -> Self:
        items = self.items.reshape(shape, order=order)
        if items.size and address_of(items) != address_of(self.items):
            raise GpuLabError(
                f"Reshaping this strided device array to {items.shape} would need a copy. "
                "Reshape the whole array before slicing it."
            )
        return self._with(items)

    def transpose(self, *axes: int) -> Self:
        return self._with(self.items.transpose(*axes))

    def get(self) -> np.ndarray:
        """A copy on the host, made in the default stream. Blocks until it is done."""
        return self.owner.fetch(self)

    copy_to_host = get

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "A device array is not turned into a NumPy array implicitly, since that is a "
            "download. Call .get() on it."
        )

    def __repr__(self) -> str:
        return f"<array of {self.dtype}, shape {self.shape}, on the virtual GPU>"

    def _with(self, items: HostArray) -> Self:
        return type(self)(self.owner, self.allocation, self._base, items)


def view_at(array: HostArray, key: object) -> HostArray | None:
    """`array[key]`, or None if that would be a copy."""
    if isinstance(key, str) or not gives_view(key):
        return None
    keys = key if isinstance(key, tuple) else (key,)
    # The ellipsis makes even a single item a view, of no dimensions.
    return array[keys if ... in keys else (*keys, ...)]


def gives_view(key: object) -> bool:
    """Whether NumPy answers this index without a copy."""
    if isinstance(key, tuple):
        return all(map(gives_view, key))
    if isinstance(key, slice | str) or key is None or key is ...:
        return True
    return isinstance(key, int | np.integer) and not isinstance(key, bool)
