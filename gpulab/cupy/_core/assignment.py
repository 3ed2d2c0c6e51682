"""Copies and fills within device memory."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cupy._core import kinds, streams
from gpulab.cupy._core.array import Holding, adopted, allocate, captured, ndarray, wrap
from gpulab.cupy._core.calls import on_device, require_device, run
from gpulab.cupy._core.current import virtual_gpu
from gpulab.errors import needing_device_array
from gpulab.unbacked import HostArray, Lengths, bounds_of, broadcast_shapes, dense_strides


def astype(
    a: ndarray,
    dtype: DTypeLike | None,
    order: str | None = "K",
    casting: None = None,
    subok: None = None,
    copy: bool | None = True,
) -> ndarray:
    """A copy of `a` with items of `dtype`. Without `copy`, `a` itself if that will do."""
    if casting is not None or subok is not None:
        raise TypeError("CuPy's astype takes neither casting nor subok.")
    if not copy and a.dtype == np.dtype(dtype) and is_in_order(a, order):
        return a
    return copy_kernel(a, allocate_like(a, dtype or float, order or "K"))


def copy(a: ndarray, order: str = "C") -> ndarray:
    return astype(a, a.dtype, order)


def allocate_like(
    a: ndarray,
    dtype: DTypeLike,
    order: str,
    shape: Lengths | None = None,
    holding: Holding = "anything",
) -> ndarray:
    """A new array whose axes lie in memory in `order`, which may refer to those of `a`."""
    shape, order, flags = a.shape if shape is None else shape, order.upper(), a.flags
    if order == "K" and len(shape) == a.ndim and not (flags.c_contiguous or flags.f_contiguous):
        axes = sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis]))
        raw = allocate([shape[axis] for axis in axes], dtype, "C", holding)._raw
        return wrap(raw.transpose(*map(axes.index, range(a.ndim))))
    if order in ("K", "A"):
        by_columns = flags.f_contiguous and (order == "A" or len(shape) == a.ndim)
        order = "F" if by_columns and not flags.c_contiguous else "C"
    return allocate(shape, dtype, order, holding)


def is_in_order(a: ndarray, order: str | None) -> bool:
    flags, letter = a._raw.flags, (order or "K")[:1].upper()
    c, f = flags.c_contiguous, flags.f_contiguous
    return {"K": True, "A": c or f, "C": c, "F": f}.get(letter, False)


def copy_kernel(source: object, target: ndarray, where: object = True) -> ndarray:
    """Broadcast and cast `source`, an array or a number, into `target`."""
    if broadcast_shapes(shape := getattr(source, "shape", ()), target.shape) != target.shape:
        raise ValueError(f"could not broadcast an array of shape {shape} into {target.shape}")
    if isinstance(source, ndarray) and source is not target and overlap(source, target):
        source = copy(source)
    run("cupy_copy", kinds.COPY, _copy, (source, where), (target,))
    return target


def _copy(source: np.ndarray, where: np.ndarray, target: np.ndarray) -> None:
    if target.dtype.kind in "iu" and getattr(source, "dtype", target.dtype).kind == "f":
        source = _saturated(source, target.dtype)
    np.copyto(target, source, casting="unsafe", where=where)


def _saturated(floats: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A GPU takes a float to the nearest integer of 32 or 64 bits, and then drops the high bits."""
    wide = np.iinfo(np.dtype(f"{dtype.kind}{max(dtype.itemsize, 4)}"))
    if not floats.size or wide.min <= float(floats.min()) <= float(floats.max()) < wide.max:
        return floats
    doubles = np.maximum(floats, wide.min, dtype=float)
    return np.where(doubles >= wide.max, wide.dtype.type(wide.max), doubles.astype(wide.dtype))


def memcpy(target: ndarray, source: ndarray) -> None:
    """Copy between two contiguous arrays of one layout, with no kernel."""
    if captured.get() is not None:
        copy_kernel(source, target)
    else:
        device = virtual_gpu()
        device.copy(target._raw, source._raw, streams.current_stream(device))


def fill(a: ndarray, value: object) -> None:
    """Set every item. Zeros in a contiguous array are a memset."""
    value = adopted(value)
    if not isinstance(value, ndarray | HostArray):
        value = np.asarray(value, a.dtype)
    if value.ndim:
        raise needing_device_array(
            ValueError(
                f"non-scalar {'cupy' if isinstance(value, ndarray) else 'numpy'}.ndarray cannot be "
                "used for fill. To assign an array or a list, upload it first, with cp.asarray."
            )
        )
    # Comparing a device array with 0 is a hidden wait, in CuPy too.
    is_zero = a.dtype.kind != "V" and bool(value == 0) and a.flags.c_contiguous
    name, kind = ("memset", kinds.MEMSET) if is_zero else ("cupy_fill", kinds.FILL)
    run(name, kind, _copy, (value, True), (a,))


def copyto(dst: ndarray, src: Any, casting: Any = "same_kind", where: object = None) -> None:
    """Copy `src` into `dst`, as `np.copyto` does."""
    dst, src = on_device(dst), adopted(src)
    require_device(where)
    if isinstance(src, HostArray) and src.size != 1:
        raise needing_device_array(
            ValueError("non-scalar numpy.ndarray cannot be used for copyto. Use dst.set(src).")
        )
    if isinstance(src, HostArray):
        src = np.asarray(src).reshape(())[()]
    is_number = type(src) in (bool, int, float, complex)
    probe = src if is_number else np.empty(0, src.dtype)
    np.copyto(np.empty(0, dst.dtype), probe, casting)  # NumPy's own check of the cast
    if isinstance(src, ndarray):
        src = without_leading_ones(src, dst.ndim)
        if where is None and (src.shape, src.dtype) == (dst.shape, dst.dtype):
            for order in "CF":
                if is_in_order(src, order) and is_in_order(dst, order):
                    return memcpy(dst, src)
    copy_kernel(src, dst, True if where is None else where)
    return None


def assign(target: ndarray, value: object) -> None:
    """`target[...] = value`."""
    if not isinstance(value, ndarray):
        return fill(target, value)
    value = without_leading_ones(value, 0)
    if (value.shape, value.strides, value.dtype) == (target.shape, target.strides, target.dtype):
        to, origin = target._raw, value._raw
        if to.allocation.id == origin.allocation.id and to.offset == origin.offset:
            return None  # as at the end of `a[1:] += 1`
        if target.strides == dense_strides(target.shape, target.itemsize):
            return memcpy(target, value)
    copy_kernel(value, target)
    return None


def without_leading_ones(a: ndarray, ndim: int) -> ndarray:
    while a.ndim > ndim and a.shape[0] == 1:
        a = wrap(a._raw[0], a)
    return a


def overlap(a: ndarray, b: ndarray) -> bool:
    """Whether the bounds of two arrays meet."""
    if a._raw.allocation.id != b._raw.allocation.id or not (a.size and b.size):
        return False
    (low, high), (other_low, other_high) = bounds_of(a._raw.items), bounds_of(b._raw.items)
    return max(low, other_low) < min(high, other_high)
