"""The shape, dtype and strides of a new array, as a caller gives them or as another array has."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceArray, Shape
from gpulab.errors import GpuLabError
from gpulab.unbacked import Lengths, Order, dense_strides, strided_view


class ArrayLike(Protocol):
    """An array on the host or on a device."""

    @property
    def shape(self) -> Lengths: ...
    @property
    def strides(self) -> Lengths: ...
    @property
    def dtype(self) -> np.dtype: ...


@dataclass(frozen=True, slots=True)
class ArrayLayout:
    """Where the items of a new array lie: in `order`, unless it has `strides`."""

    shape: Lengths
    dtype: np.dtype
    strides: Lengths | None
    order: Order

    def on_device(self, device: Device) -> DeviceArray:
        if self.strides is None:
            return device.allocate(self.shape, self.dtype, self.order)
        flat = device.allocate(span(self.shape, self.strides, self.dtype), self.dtype)
        return device.strided_view(flat, self.shape, self.strides)

    def on_host(self, allocate: Callable[[Shape, DTypeLike, Order], np.ndarray]) -> np.ndarray:
        if self.strides is None:
            return allocate(self.shape, self.dtype, self.order)
        flat = allocate(span(self.shape, self.strides, self.dtype), self.dtype, "C")
        return cast(np.ndarray, strided_view(flat, self.shape, self.strides))


def checked(shape: Shape, dtype: DTypeLike, strides: Shape | None, order: Order) -> ArrayLayout:
    """The layout that Numba's four arguments stand for."""
    try:
        lengths, item = _integers(shape), checked_dtype(np.dtype(dtype))
        steps = _integers(strides) if strides else None
    except TypeError as error:
        raise GpuLabError(
            f"There is no array of shape {shape!r} and dtype {dtype!r}"
            f"{f' with strides {strides!r}' if strides else ''}. Give whole numbers "
            "(divide with //) and a NumPy dtype such as np.float32."
        ) from error
    if min(lengths, default=0) < 0:
        raise GpuLabError(f"An array cannot have the shape {lengths}: no length may be negative.")
    if order not in ("C", "F"):
        raise GpuLabError(f"The order is {order!r}. Give order='C' or order='F'.")
    if steps and (len(steps) != len(lengths) or any(n < 0 or n % item.itemsize for n in steps)):
        raise GpuLabError(
            f"The strides are {steps}. Give one for each of the {len(lengths)} axes, in bytes: "
            f"0 or a positive multiple of {item.itemsize}."
        )
    return ArrayLayout(lengths, item, steps, order)


def checked_dtype(dtype: np.dtype) -> np.dtype:
    if dtype.hasobject:
        raise GpuLabError("A GPU cannot hold Python objects. Use a numeric dtype such as float32.")
    return dtype


def like(array: ArrayLike) -> tuple[Lengths, np.dtype, Lengths | None, Order]:
    """The arguments for an array with no gaps, whose axes lie in the same order as these."""
    if not all(hasattr(array, name) for name in ("shape", "dtype", "strides")):
        raise GpuLabError(
            f"A {type(array).__name__} has no shape, dtype and strides to copy. Make it a NumPy "
            "array first, with np.asarray."
        )
    shape, axes = array.shape, axes_by_stride(array)
    long = [axis for axis in axes if shape[axis] != 1]
    if 0 in shape or long == sorted(long):
        return shape, array.dtype, None, "C"
    if long == sorted(long, reverse=True):
        return shape, array.dtype, None, "F"
    steps = dense_strides([shape[axis] for axis in axes], array.dtype.itemsize)
    return shape, array.dtype, tuple(steps[axes.index(axis)] for axis in sorted(axes)), "C"


def axes_by_stride(array: ArrayLike) -> list[int]:
    """The axes of `array`, the one that moves slowest through memory first."""
    # An axis that only repeats its items, as after broadcasting, says nothing of the order.
    if any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True)):
        return list(range(len(array.shape)))
    return sorted(range(len(array.shape)), key=lambda axis: -abs(array.strides[axis]))


def span(shape: Lengths, strides: Lengths, dtype: np.dtype) -> int:
    """How many items would fill the memory from an array's first item to its last."""
    reach = sum((n - 1) * abs(step) for n, step in zip(shape, strides, strict=True))
    return 0 if 0 in shape else reach // dtype.itemsize + 1


def _integers(given: Shape) -> Lengths:
    return tuple(map(operator.index, given if np.iterable(given) else (given,)))
