"""New arrays: empty, filled, and ranges."""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cupy._core import assignment, kinds, views
from gpulab.cupy._core.array import Holding, allocate, lengths_of, ndarray
from gpulab.cupy._core.calls import compute, log, run
from gpulab.cupy._core.transfers import array, asarray
from gpulab.errors import needing_device_array

_BLOCK_ITEMS = 1 << 16


def empty(shape: object, dtype: DTypeLike = float, order: str = "C") -> ndarray:
    """An array that holds nothing yet. On the virtual GPU it reads as NaN, or as -1."""
    return allocate(shape, dtype, order)


def zeros(shape: object, dtype: DTypeLike = float, order: str = "C") -> ndarray:
    return _zeroed(allocate(shape, dtype, order, "zeros"))


def ones(shape: object, dtype: DTypeLike = float, order: str = "C") -> ndarray:
    assignment.fill(result := allocate(shape, dtype, order, "anything"), 1)
    return result


def full(shape: object, fill_value: Any, dtype: Any = None, order: str = "C") -> ndarray:
    if dtype is None:
        dtype = (fill_value if isinstance(fill_value, ndarray) else np.asarray(fill_value)).dtype
    assignment.copyto(result := allocate(shape, dtype, order, "anything"), fill_value, "unsafe")
    return result


def empty_like(prototype: ndarray, *args: Any, **kwargs: Any) -> ndarray:
    return _like("garbage", prototype, *args, **kwargs)


def zeros_like(a: ndarray, *args: Any, **kwargs: Any) -> ndarray:
    return _zeroed(_like("zeros", a, *args, **kwargs))


def ones_like(a: ndarray, *args: Any, **kwargs: Any) -> ndarray:
    assignment.fill(result := _like("anything", a, *args, **kwargs), 1)
    return result


def full_like(a: ndarray, fill_value: object, *args: Any, **kwargs: Any) -> ndarray:
    assignment.copyto(result := _like("anything", a, *args, **kwargs), fill_value, "unsafe")
    return result


def _like(
    holding: Holding,
    a: ndarray,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: None = None,
    shape: object = None,
) -> ndarray:
    if subok is not None:
        raise TypeError("CuPy does not take subok.")
    lengths = None if shape is None else lengths_of(shape)
    return assignment.allocate_like(a, a.dtype if dtype is None else dtype, order, lengths, holding)


def _zeroed(a: ndarray) -> ndarray:
    log(kinds.Call("memset", kinds.MEMSET, (), (a._raw,), {}))
    return a


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, order: str = "C"
) -> ndarray:
    result = zeros((N, N if M is None else M), dtype, order)
    assignment.fill(views.diagonal(result, k), 1)
    return result


def identity(n: int, dtype: DTypeLike = float) -> ndarray:
    return eye(n, dtype=dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> ndarray:
    if dtype is None:
        has_float = any(isinstance(x, float | np.floating) for x in (start, stop, step))
        dtype = np.float64 if has_float else np.int64
    start, stop, step = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (x.item() if isinstance(x, ndarray) else x for x in (start, stop, step))
    step = 1 if step is None else step
    count, item = max(math.ceil((stop - start) / step), 0), np.dtype(dtype)
    if item.kind == "b":
        return array(np.arange(start, stop, step, dtype=bool))
    return _ramp("cupy_arange", count, item, item.type(start), np.asarray(step).astype(item).item())


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if num < 0:
        raise ValueError(f"num is {num}. Give a number of samples, 0 or more.")
    gaps = num - 1 if endpoint else num
    are_numbers = all(isinstance(end, numbers.Real) for end in (start, stop))
    if not are_numbers or gaps < 1 or (stop - start) / gaps == 0:
        args = start, stop, num, endpoint, retstep, dtype, axis
        return compute("cupy_linspace", kinds.FILL, np.linspace, args)
    step = float(stop - start) / gaps
    result = _ramp("cupy_linspace", num, np.result_type(start, stop, 0.0), float(start), step)
    if endpoint:
        result[-1] = stop
    if dtype is not None and np.dtype(dtype).kind in "iu":
        result = result // 1
    result = asarray(result, dtype)
    return (result, step) if retstep else result


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> ndarray:
    return asarray(base ** linspace(start, stop, num, endpoint, axis=axis), dtype)


def _ramp(name: str, count: int, dtype: np.dtype, start: complex, step: complex) -> ndarray:
    """`start + i * step` for each `i`."""

    def in_blocks(items: np.ndarray) -> None:
        for first in range(0, count, _BLOCK_ITEMS):
            counts = np.arange(first, min(first + _BLOCK_ITEMS, count))
            counts = counts.astype(dtype if dtype.kind in "iu" else float)
            items[first : first + _BLOCK_ITEMS] = counts * step + start

    run(name, kinds.FILL, in_blocks, (), (result := allocate(count, dtype, "C", "anything"),))
    return result


def meshgrid(
    *xi: ndarray, indexing: str = "xy", copy: bool = True, sparse: bool = False
) -> tuple[ndarray, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is {indexing!r}. Give 'xy' or 'ij'.")
    if not all(x.ndim == 1 and isinstance(x, ndarray) for x in xi):
        raise needing_device_array(ValueError("meshgrid takes device arrays of one dimension."))
    if len(xi) < 2:
        return xi
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" else range(len(xi))
    grids = [x.reshape([x.size if i == n else 1 for i in axes]) for n, x in enumerate(xi)]
    dense = grids if sparse else views.broadcast_arrays(*grids)
    return tuple(grid.copy() if copy else grid for grid in dense)


def _uploading(function: Callable[..., np.ndarray]) -> Callable[..., ndarray]:
    @functools.wraps(function)
    def uploaded(*args: object, **kwargs: object) -> ndarray:
        return asarray(function(*args, **kwargs))

    return uploaded


_MADE_ON_HOST = "frombuffer fromfile fromfunction fromiter fromstring genfromtxt loadtxt"

FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: _uploading(getattr(np, name)) for name in _MADE_ON_HOST.split()},
    **{f.__name__: f for f in (empty, zeros, ones, full, eye, identity, meshgrid)},
    **{f.__name__: f for f in (empty_like, zeros_like, ones_like, full_like)},
    **{f.__name__: f for f in (arange, linspace, logspace)},
}
