"""What a variable can hold, and how the values of two paths become one."""

from dataclasses import dataclass, replace

import numpy as np

from gpulab.simt.runtime.lanes import Value, varies
from gpulab.simt.runtime.memory import Array


@dataclass(slots=True)
class View:
    """Part of an array, or one record. Its offset and strides count the memory's cells."""

    array: Array
    item: np.dtype
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]


@dataclass(slots=True)
class Either:
    """A variable that names one array where `mask` holds, and another array elsewhere."""

    mask: np.ndarray
    chosen: "View | Either"
    other: "View | Either"


def contiguous(array: Array, item: np.dtype, offset: Value, shape: tuple[Value, ...]) -> View:
    """A view in C order."""
    strides = [np.int64(item.itemsize // array.memory.cell_bytes)]
    for size in shape[:0:-1]:
        strides.insert(0, strides[0] * size)
    return View(array, item, offset, shape, tuple(strides[: len(shape)]))


def blend(mask: np.ndarray, chosen: Value, other: Value) -> Value:
    """`chosen` where `mask` holds and `other` elsewhere. Both have the same type."""
    if chosen is other:
        return chosen
    if isinstance(chosen, tuple):
        return tuple(blend(mask, *pair) for pair in zip(chosen, other, strict=True))
    if isinstance(chosen, View) and isinstance(other, View) and chosen.array is other.array:
        return replace(
            chosen,
            offset=blend(mask, chosen.offset, other.offset),
            shape=blend(mask, chosen.shape, other.shape),
            strides=blend(mask, chosen.strides, other.strides),
        )
    if isinstance(chosen, View | Either):
        return Either(mask, chosen, other)
    if not varies(chosen) and not varies(other) and chosen.tobytes() == other.tobytes():
        return chosen
    return np.where(mask, chosen, other)


def where(test: Value, chosen: Value, other: Value) -> Value:
    """`np.where` that leaves scalars as scalars."""
    return np.asarray(np.where(test, chosen, other))[()]


def cast(value: Value, target: np.dtype) -> Value:
    """Convert as a GPU does: integers wrap, and floats stop at an integer type's limits."""
    if value.dtype.kind != "f" or target.kind not in "iu":
        return value.astype(target)
    wide = np.dtype(f"{target.kind}{max(target.itemsize, 2)}")
    limits = np.iinfo(wide)
    value = value.astype(np.float64)
    result = value.astype(wide)
    if not ((value >= limits.min) & (value < limits.max)).all():
        result = where(value >= limits.max, wide.type(limits.max), result)
        result = where(value <= limits.min, wide.type(limits.min), result)
        result = where(np.isnan(value), wide.type(0), result)
    return result.astype(target)
