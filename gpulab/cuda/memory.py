"""Making arrays: on the device, and in pinned host memory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cuda import layouts, transfers
from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array
from gpulab.cuda.streams import StreamOrZero, queue_of
from gpulab.devices.current import current
from gpulab.devices.handles import Shape
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray, Order


def to_device(
    obj: object, stream: StreamOrZero = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """Upload `obj` to a new array, or to `to`. Blocks, unless it is pinned and has a stream."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream=stream)
        return to
    if is_cuda_array(obj):
        return as_cuda_array(obj, sync=not isinstance(obj, DeviceNDArray | HostArray))
    device = current()
    return DeviceNDArray(device, transfers.upload(device, obj, stream, copy=copy), stream)


def device_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamOrZero = 0,
) -> DeviceNDArray:
    """Uninitialised device memory. It is freed with its last view."""
    device = current()
    queue_of(stream, device)
    layout = layouts.checked(shape, dtype, strides, order)
    return DeviceNDArray(device, layout.on_device(device), stream)


def device_array_like(ary: layouts.ArrayLike, stream: StreamOrZero = 0) -> DeviceNDArray:
    """Uninitialised device memory with the shape, dtype and order of axes of `ary`."""
    return device_array(*layouts.like(ary), stream)


def pinned_array(
    shape: Shape, dtype: DTypeLike = np.float64, strides: Shape | None = None, order: Order = "C"
) -> np.ndarray:
    """Uninitialised page-locked host memory, which the copy engines can reach by themselves."""
    return layouts.checked(shape, dtype, strides, order).on_host(current().allocate_pinned)


def pageable_array(shape: Shape, dtype: DTypeLike = np.float64, order: Order = "C") -> np.ndarray:
    """`np.empty`, except that in a dry run the array has no storage, and so may have any size."""
    return layouts.checked(shape, dtype, None, order).on_host(current().allocate_pageable)


def pinned_array_like(ary: layouts.ArrayLike) -> np.ndarray:
    """Uninitialised page-locked host memory with the shape, dtype and order of axes of `ary`."""
    return pinned_array(*layouts.like(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    """Page-lock NumPy arrays where they lie, for the length of a `with` block."""
    with ExitStack() as stack:
        for array in arylist:
            if not isinstance(array, HostArray):
                raise GpuLabError(f"A {type(array).__name__} cannot be pinned. Give NumPy arrays.")
            stack.enter_context(current().pin(array))
        yield
