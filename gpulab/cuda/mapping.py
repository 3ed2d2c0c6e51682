"""Host arrays that kernels use in place: mapped memory and managed memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cuda import interface, layouts
from gpulab.cuda.arrays import DeviceNDArray
from gpulab.cuda.memory import pinned, pinned_array
from gpulab.cuda.streams import StreamOrZero, queue_of
from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceArray, Shape
from gpulab.devices.virtual import active_device
from gpulab.devices.virtual.pinned import PinnedArray
from gpulab.devices.virtual.unbacked_host import UnbackedHostArray
from gpulab.errors import GpuLabError
from gpulab.unbacked import Order


class _KernelsCanReach:
    """What makes a host array a device array too."""

    _device: Device | None = None
    stream: StreamOrZero = 0

    def _device_view(self) -> DeviceNDArray | None:
        """The same items as a device array. None for a copy, which lies in ordinary memory."""
        device = self._device and active_device(self._device)
        raw = device.mapped_view(cast(np.ndarray, self)) if device else None
        return DeviceNDArray(device, raw, self.stream) if device and raw is not None else None

    @property
    def __cuda_array_interface__(self) -> interface.ArrayInterface:
        if (view := self._device_view()) is None:
            raise AttributeError("A copy of a mapped array is not mapped.")
        return view.__cuda_array_interface__

    def copy_to_host(self, ary: np.ndarray | None = None, stream: StreamOrZero = 0) -> np.ndarray:
        """As for a device array: the copy is made in a stream, after its kernels."""
        return self._mapped().copy_to_host(ary, stream)

    def copy_to_device(self, ary: object, stream: StreamOrZero = 0) -> None:
        """As for a device array."""
        self._mapped().copy_to_device(ary, stream)

    def _mapped(self) -> DeviceNDArray:
        if (view := self._device_view()) is None:
            raise GpuLabError("This copy of a mapped array is an ordinary one. Use NumPy on it.")
        return view


class MappedNDArray(_KernelsCanReach, PinnedArray):
    """A NumPy array that kernels use in place. Wait for them before the host touches it."""

    def __array_finalize__(self, parent: object) -> None:
        super().__array_finalize__(parent)
        if isinstance(parent, MappedNDArray):
            self._device, self.stream = parent._device, parent.stream


class UnbackedMappedArray(_KernelsCanReach, UnbackedHostArray):
    """A mapped array of a dry run."""


def mapped_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamOrZero = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    """Uninitialised pinned memory that kernels read and write across the link.

    `portable` and `wc` (write-combined) change no result, and are passed over.
    """
    return _shared(pinned_array(shape, dtype, strides, order), stream)


def mapped_array_like(
    ary: layouts.ArrayLike, stream: StreamOrZero = 0, portable: bool = False, wc: bool = False
) -> MappedNDArray:
    """A mapped array with the shape, dtype and order of axes of `ary`."""
    return mapped_array(*layouts.like(ary), stream)


def managed_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamOrZero = 0,
    attach_global: bool = True,
) -> MappedNDArray:
    """Uninitialised memory whose pages move to whichever side uses them. Any stream may use it."""
    layout = layouts.checked(shape, dtype, strides, order)
    return _shared(layout.on_host(current().allocate_managed), stream)


@contextmanager
def mapped(
    *arylist: np.ndarray, stream: StreamOrZero = 0
) -> Iterator[DeviceNDArray | list[DeviceNDArray]]:
    """Map NumPy arrays where they lie for a `with` block, which gets their device arrays."""
    device = current()
    queue_of(stream, device)
    with pinned(*arylist):
        raws = [cast(DeviceArray, device.mapped_view(array)) for array in arylist]
        views = [DeviceNDArray(device, raw, stream) for raw in raws]
        yield views[0] if len(views) == 1 else views


def _shared(array: np.ndarray | UnbackedHostArray, stream: StreamOrZero) -> MappedNDArray:
    device = current()
    queue_of(stream, device)
    if isinstance(array, UnbackedHostArray):
        view = cast(MappedNDArray, array.as_type(UnbackedMappedArray))
    else:
        view = array.view(MappedNDArray)
    view._device, view.stream = device, stream
    return view
