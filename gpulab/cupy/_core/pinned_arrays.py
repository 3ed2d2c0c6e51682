"""NumPy arrays in pinned memory: `cupyx.empty_pinned` and its kin."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.pinned import alloc_pinned_memory
from gpulab.devices.handles import Shape
from gpulab.devices.virtual.memory import GARBAGE, check_ram, normalized
from gpulab.devices.virtual.pinned import PinnedArray
from gpulab.unbacked import Lengths, dense_strides


def empty_pinned(shape: Shape, dtype: DTypeLike = float, order: str | None = "C") -> np.ndarray:
    """`np.empty` in pinned memory, which the copy engines can reach by themselves."""
    if (order := (order or "C").upper()) not in ("C", "F"):
        raise ValueError(f"The order is {order!r}. Give 'C' or 'F'.")
    shape, dtype = normalized(shape, dtype)
    axes = range(len(shape))
    return _allocate(shape, dtype, axes[::-1] if order == "F" else axes)


def empty_like_pinned(
    a: np.ndarray,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: None = None,
    shape: Shape | None = None,
) -> np.ndarray:
    """`np.empty_like` in pinned memory. `a` may be on either side."""
    if subok is not None:
        raise TypeError("CuPy does not support subok. Leave it out.")
    if (order := order.upper()) not in ("C", "F", "A", "K"):
        raise ValueError(f"The order is {order!r}. Give 'C', 'F', 'A' or 'K'.")
    shape, dtype = normalized(a.shape if shape is None else shape, dtype or a.dtype)
    if order in "AK" and a.flags.c_contiguous:
        order = "C"
    elif order in "AK" and a.flags.f_contiguous and (order == "A" or len(shape) == a.ndim):
        order = "F"
    if order == "K" and len(shape) == a.ndim:
        return _allocate(shape, dtype, sorted(range(a.ndim), key=lambda i: -abs(a.strides[i])))
    return empty_pinned(shape, dtype, "F" if order == "F" else "C")


def zeros_pinned(shape: Shape, dtype: DTypeLike = float, order: str = "C") -> np.ndarray:
    """`np.zeros` in pinned memory."""
    return _zeroed(empty_pinned(shape, dtype, order))


def zeros_like_pinned(
    a: np.ndarray,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: None = None,
    shape: Shape | None = None,
) -> np.ndarray:
    """`np.zeros_like` in pinned memory. `a` may be on either side."""
    return _zeroed(empty_like_pinned(a, dtype, order, subok, shape))


def _zeroed(array: np.ndarray) -> np.ndarray:
    array[...] = 0
    return array


def _allocate(shape: Lengths, dtype: np.dtype, axes: Sequence[int]) -> np.ndarray:
    """A dense array whose `axes` run from the slowest to the fastest."""
    device, lengths = virtual_gpu(), tuple(shape[axis] for axis in axes)
    places = [axes.index(axis) for axis in range(len(shape))]
    if device.dry_run:
        return device.allocate_pinned(lengths, dtype).transpose(*places)
    check_ram(nbytes := math.prod(shape) * dtype.itemsize)
    memory, steps = alloc_pinned_memory(nbytes), dense_strides(lengths, dtype.itemsize)
    np.frombuffer(cast(bytes, memory), np.uint8, nbytes).fill(GARBAGE)
    array = PinnedArray(shape, dtype, cast(bytes, memory), strides=[steps[i] for i in places])
    array.guard = device._guard
    return array
