"""Making arrays: on the device, and in pinned host memory."""

import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cuda import transfers
from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array
from gpulab.cuda.streams import StreamOrZero, queue_of
from gpulab.devices.current import current
from gpulab.devices.handles import Shape
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray, Order


def to_device(
    obj: Any, stream: StreamOrZero = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """Upload `obj` to a new array, or to `to`. Blocks, unless it is pinned and has a stream."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream=stream)
        return to
    if is_cuda_array(obj):
        return obj if isinstance(obj, DeviceNDArray) else as_cuda_array(obj)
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
    return DeviceNDArray(device, device.allocate(*_layout(shape, dtype, strides, order)), stream)


def device_array_like(ary: Any, stream: StreamOrZero = 0) -> DeviceNDArray:
    """Uninitialised device memory with the shape, dtype and order of `ary`."""
    return device_array(ary.shape, ary.dtype, order=transfers.order_of(ary), stream=stream)


def pinned_array(
    shape: Shape, dtype: DTypeLike = np.float64, strides: Shape | None = None, order: Order = "C"
) -> np.ndarray:
    """Uninitialised page-locked host memory, which the copy engines can reach by themselves."""
    return current().allocate_pinned(*_layout(shape, dtype, strides, order))


def pageable_array(shape: Shape, dtype: DTypeLike = np.float64, order: Order = "C") -> np.ndarray:
    """`np.empty`, except that in a dry run the array has no storage, and so may have any size."""
    return current().allocate_pageable(*_layout(shape, dtype, None, order))


def pinned_array_like(ary: Any) -> np.ndarray:
    """Uninitialised page-locked host memory with the shape, dtype and order of `ary`."""
    return pinned_array(ary.shape, ary.dtype, order=transfers.order_of(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    """Page-lock NumPy arrays where they lie, for the length of a `with` block."""
    with ExitStack() as stack:
        for array in arylist:
            if not isinstance(array, HostArray):
                raise GpuLabError(f"A {type(array).__name__} cannot be pinned. Give NumPy arrays.")
            stack.enter_context(current().pin(array))
        yield


def _layout(
    shape: Any, dtype: Any, strides: Any, order: Order
) -> tuple[tuple[int, ...], np.dtype, Order]:
    try:
        lengths = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise GpuLabError(
            f"There is no array of shape {shape!r} and dtype {dtype!r}. Give whole numbers "
            "(divide with //) and a NumPy dtype such as np.float32."
        ) from error
    if min(lengths, default=0) < 0:
        raise GpuLabError(f"An array cannot have the shape {lengths}: no length may be negative.")
    if strides or order not in ("C", "F"):
        raise GpuLabError("An array's layout is order='C' or order='F'. Leave `strides` out.")
    return lengths, transfers.checked_dtype(dtype), order
