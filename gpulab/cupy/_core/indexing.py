"""Indexing: a view for integers and slices, and a kernel for arrays of indices and for masks."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from gpulab.cupy._core import assignment, kinds, steps
from gpulab.cupy._core.array import adopted, ndarray, wrap
from gpulab.cupy._core.calls import compute, on_device, run
from gpulab.cupy._core.kinds import Kind
from gpulab.cupy._core.steps import KERNEL, MEMSET, READBACK, Steps
from gpulab.cupy._core.transfers import array, asarray
from gpulab.unbacked import HostArray

Key = tuple[Any, ...]

_ATOMIC_TYPES: dict[object, str] = {
    np.add: "ilqILQefd",
    np.subtract: "iI",
    **dict.fromkeys((np.maximum, np.minimum), "ilqILQfd"),
    **dict.fromkeys((np.bitwise_and, np.bitwise_or, np.bitwise_xor), "ilqILQ"),
}


def getitem(a: ndarray, key: object) -> ndarray:
    if isinstance(key, str):
        return wrap(a._raw.field(key), a)
    parts, arrays = _parsed(key)
    if not arrays:
        return wrap(a._raw[parts], a)
    name = "cupy_getitem_mask" if _is_one_mask(arrays) else "cupy_take"
    return compute(name, _kind(a, arrays), _gather, (a, parts))


def setitem(a: ndarray, key: object, value: object) -> None:
    if isinstance(key, str):
        a, key = getitem(a, key), ...
    parts, arrays = _parsed(key)
    if arrays:
        _scatter("update", np.ndarray.__setitem__, a, parts, arrays, value)
    else:
        assignment.assign(wrap(a._raw[parts], a), adopted(value))


def scatter(a: ndarray, key: object, value: object, function: Callable[..., Any]) -> None:
    """`function.at(a, key, value)`, for the ufuncs that a GPU has atomic operations for."""
    if not isinstance(function, np.ufunc) or function not in _ATOMIC_TYPES:
        raise NotImplementedError(f"CuPy has no {function.__name__}.at.")
    parts, arrays = _parsed(key)
    if arrays and not _is_one_mask(arrays) and a.dtype.char not in _ATOMIC_TYPES[function]:
        raise TypeError(f"A GPU has no atomic {function.__name__} for {a.dtype}. Use a wider type.")
    _scatter(function.__name__, function.at, a, parts, arrays, value)


def take(a: ndarray, indices: object, axis: int | None = None, out: Any = None) -> ndarray:
    if out is not None and out.dtype != a.dtype:
        raise TypeError(f"out holds {out.dtype}, and the array {a.dtype}.")
    if not (np.isscalar(indices) or isinstance(indices := adopted(indices), ndarray)):
        indices = array(indices, int)
    return compute("cupy_take", kinds.GATHER, _take, (a, indices, axis), out=out)


def put(a: ndarray, indices: object, values: object, mode: str = "wrap") -> None:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode is {mode!r}. Give 'raise', 'wrap' or 'clip'.")
    inputs = asarray(indices), asarray(values, a.dtype)
    kind = kinds.GATHER.doing(MEMSET + KERNEL + READBACK if mode == "raise" else KERNEL)
    run(f"cupy_put_{mode}", kind, lambda i, v, items: items.put(i, v, mode), inputs, (a,))


def nonzero(a: ndarray) -> tuple[ndarray, ...]:
    if not on_device(a).ndim:
        raise ValueError("nonzero needs an array of one dimension or more. Use cp.atleast_1d.")
    return tuple(argwhere(a).T)


def argwhere(a: ndarray) -> ndarray:
    comparison = () if on_device(a).dtype == bool else KERNEL
    kind = kinds.SCAN.doing(comparison + _mask_to_indices(a))
    return compute("cupy_nonzero", kind, lambda x: np.ascontiguousarray(np.argwhere(x)), (a,))


def compress(a: ndarray, condition: object, axis: int | None = None, out: Any = None) -> ndarray:
    if (mask := asarray(condition)).ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, nonzero(mask)[0], axis, out)


def add_reduceat(
    a: ndarray, indices: object, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
) -> ndarray:
    args = a, asarray(indices), axis, dtype
    return compute("cupy_reduceat", kinds.SCAN.launching(15), np.add.reduceat, args, out=out)


def _parsed(key: object) -> tuple[Key, list[ndarray]]:
    """The parts of an index, with its lists uploaded, and those of them that are arrays."""
    parts = tuple(map(_part, key)) if isinstance(key, tuple) else (_part(key),)
    return parts, [part for part in parts if isinstance(part, ndarray)]


def _part(index: Any) -> object:
    if type(index) is int or index is None or index is ...:
        return index
    if isinstance(index, slice):
        bounds = index.start, index.stop, index.step
        return slice(*[int(n) if isinstance(n, ndarray) else n for n in bounds])
    if isinstance(index, int | float | np.integer | np.floating) and type(index) is not bool:
        return int(index)
    try:
        indices = asarray(index)
    except ValueError:
        np.asarray(index)  # A ragged list has an error of its own.
        raise IndexError(
            f"{type(index).__name__} is no index. Give integers, slices, `...`, None, or arrays "
            "of integers or bools."
        ) from None
    if not indices.size and not isinstance(index, ndarray | HostArray):
        return indices.astype(np.int32)
    if indices.dtype.kind not in "biu":
        raise IndexError(f"An array of indices holds integers or bools, not {indices.dtype}.")
    return indices


def _is_one_mask(arrays: list[ndarray]) -> bool:
    return len(arrays) == 1 and arrays[0].dtype == bool


def _kind(a: ndarray, arrays: list[ndarray]) -> Kind:
    """A mask is scanned, and the host reads its count. Several arrays are first made into one."""
    if _is_one_mask(arrays):
        spread = KERNEL + steps.scan(a.size) if arrays[0].ndim < a.ndim else ()
        return kinds.GATHER.doing(steps.scan(arrays[0].size) + READBACK + spread + KERNEL)
    masks = sum((_mask_to_indices(x) for x in arrays if x.dtype == bool), ())
    combine = MEMSET + len(arrays) * KERNEL if len(arrays) > 1 else ()
    return kinds.GATHER.doing(masks + combine + KERNEL)


def _mask_to_indices(mask: ndarray) -> Steps:
    return steps.block_sums(mask.size) + READBACK + KERNEL


def _scatter(
    name: str, update: Callable[..., None], a: ndarray, key: Key, arrays: list[ndarray], value: Any
) -> None:
    source = assignment.without_leading_ones(asarray(value, a.dtype), 0)

    def apply(values: np.ndarray, *others: np.ndarray) -> None:
        *indices, items = others
        parts = tuple(indices.pop(0) if isinstance(part, ndarray) else part for part in key)
        _wrapping(functools.partial(update, items), items, parts, values)

    run(f"cupy_scatter_{name}", _kind(a, arrays), apply, (source, *arrays), (a,))


def _gather(items: np.ndarray, key: Key) -> np.ndarray:
    return np.asarray(_wrapping(items.__getitem__, items, key), order="C")


def _wrapping(access: Callable[..., Any], items: np.ndarray, key: Key, *args: object) -> Any:
    """A kernel raises no IndexError: an index past the end wraps round."""
    try:
        return access(key, *args)
    except IndexError:
        widths = [_axes_taken(part) for part in key]
        axis, wrapped = 0, []
        for part, width in zip(key, widths, strict=True):
            is_indices = isinstance(part, np.ndarray) and part.dtype != bool and axis < items.ndim
            wrapped.append(part.astype(np.int64) % items.shape[axis] if is_indices else part)
            axis += items.ndim - sum(widths) if part is ... else width
        return access(tuple(wrapped), *args)


def _axes_taken(part: object) -> int:
    if isinstance(part, np.ndarray) and part.dtype == bool:
        return part.ndim
    return part is not None and part is not ...


def _take(items: np.ndarray, indices: Any, axis: int | None) -> np.ndarray:
    items = np.atleast_1d(items)
    length = items.size if axis is None else items.shape[normalize_axis_index(axis, items.ndim)]
    return np.take(items, np.asarray(indices, np.int64) % max(length, 1), axis)
