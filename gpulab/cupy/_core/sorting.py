"""Sorts. CuPy's are stable, and a partition is a sort here."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpulab.cupy._core import kinds, steps
from gpulab.cupy._core.array import allocate, ndarray
from gpulab.cupy._core.calls import run
from gpulab.cupy._core.kinds import Kind


def sort_in_place(a: ndarray, axis: int = -1, kind: str | None = None) -> None:
    _check_kind(kind)
    axis = normalize_axis_index(axis, a.ndim)
    if not a.flags.c_contiguous:
        raise NotImplementedError("CuPy sorts only a contiguous array in place. Use cp.sort(a).")
    if a.shape[axis] > 1:
        details = {"length": a.shape[axis]}
        run("cupy_sort", _kind(a, axis), lambda _, items: items.sort(axis), (a,), (a,), details)


def sort(a: ndarray, axis: int | None = -1, kind: str | None = None) -> ndarray:
    """A sorted copy."""
    result = a.flatten() if axis is None else a.copy()
    result.sort(-1 if axis is None else axis, kind=kind)
    return result


def argsort(a: ndarray, axis: int | None = -1, kind: str | None = None) -> ndarray:
    _check_kind(kind)
    keys = a.flatten() if axis is None or not a.ndim else a.copy()
    along = normalize_axis_index(-1 if axis is None else axis, keys.ndim)
    order = allocate(keys.shape, np.int64, "C", "anything")

    def find(items: np.ndarray, out: np.ndarray) -> None:
        out[...] = items.argsort(along, kind="stable")

    sorting = _kind(keys, along, with_indices=True)
    run("cupy_argsort", sorting, find, (keys,), (order,), {"length": keys.shape[along]})
    return order


def partition_in_place(a: ndarray, kth: int | list[int], axis: int = -1) -> None:
    _check_ranks(kth, a.shape[normalize_axis_index(axis, a.ndim)])
    sort_in_place(a, axis)


def partition(a: ndarray, kth: int | list[int], axis: int | None = -1) -> ndarray:
    """A copy with its `kth` item where a sort would put it, and no larger item before it."""
    result = a.flatten() if axis is None else a.copy()
    result.partition(kth, -1 if axis is None else axis)
    return result


def argpartition(a: ndarray, kth: int | list[int], axis: int | None = -1) -> ndarray:
    length = a.size if axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    if length:
        _check_ranks(kth, length)
    return argsort(a, axis)


def _kind(a: ndarray, axis: int, *, with_indices: bool = False) -> Kind:
    if a.ndim == 1:
        return kinds.SORT.doing(steps.radix_sort(a.size, a.itemsize, with_indices=with_indices))
    transposes = () if axis == a.ndim - 1 or with_indices else 2 * steps.KERNEL
    return kinds.SORT.doing(steps.merge_sort(a.size, with_indices=with_indices) + transposes)


def _check_kind(kind: str | None) -> None:
    if kind not in (None, "stable"):
        raise ValueError(f"kind is {kind!r}. CuPy takes only None or 'stable'.")


def _check_ranks(kth: int | list[int], length: int) -> None:
    for rank in np.ravel(kth):
        if not -length <= rank < length:
            raise ValueError(f"kth(={rank}) is out of bounds for an axis of {length} items.")
