"""Reductions. A result stays on the device, even if it is one number."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from gpulab.cupy._core import kinds, steps
from gpulab.cupy._core.array import Axes, ndarray
from gpulab.cupy._core.calls import compute, on_device
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.elementwise import UFUNCS
from gpulab.cupy._core.steps import KERNEL, READBACK, Steps

Reduction = Callable[..., ndarray]

_BY_CUB = {"sum", "prod", "min", "max", "argmin", "argmax"}
_LONG_SUM = 1 << 14
"""NumPy adds some runs in order, and a GPU as a tree. From here on the rounding would show."""


def reduce(
    name: str,
    a: ndarray,
    axis: Axes,
    out: ndarray | None,
    keepdims: bool | None,
    dtype: DTypeLike | None = None,
    *others: ndarray,
    **options: object,
) -> ndarray:
    """NumPy's reduction `name`, in as many kernels as CuPy's takes. They read `others` too."""
    a = on_device(a)
    if dtype is None and name.endswith(("sum", "prod")):
        dtype = integer_total_type(a.dtype)
    axes = _axes(a, axis)
    length = math.prod([a.shape[i] for i in axes])

    def function(items: np.ndarray, *_: np.ndarray) -> np.ndarray:
        if "arg" in name:
            return _position(name, items, axes, bool(keepdims)).astype(dtype or np.int64)
        settings: dict[str, Any] = {"axis": axes, "keepdims": bool(keepdims), **options}
        if dtype is not None:
            return getattr(np, name)(items, dtype=dtype, **settings)
        if name in ("sum", "mean", "var") and (wide := _wider(items, axes, length)):
            narrow = items.real.dtype if name == "var" else items.dtype
            return getattr(np, name)(items, dtype=wide, **settings).astype(narrow)
        return getattr(np, name)(items, **settings)

    kind = kinds.REDUCTION.doing(KERNEL if others else _steps(name, a, axes))
    details = {"length": length, "contiguous": _is_innermost(a, axes)}
    result = _unbacked_result(function, a, axes, keepdims) if virtual_gpu().dry_run else None
    args = a, *others
    return compute(f"cupy_{name}", kind, function, args, out=out, result=result, details=details)


def integer_total_type(dtype: np.dtype) -> type[np.integer] | None:
    """CuPy adds and multiplies narrow integers in 64 bits. In a browser, NumPy would take 32."""
    if dtype.kind not in "biu" or dtype.itemsize == 8:
        return None
    return np.uint64 if dtype.kind == "u" else np.int64


def _unbacked_result(
    function: Callable[..., np.ndarray], a: ndarray, axes: tuple[int, ...], keepdims: bool | None
) -> tuple[tuple[int, ...], np.dtype]:
    kept = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
    return tuple(kept), function(np.ones([min(n, 2) for n in a.shape], a.dtype)).dtype


def _axes(a: ndarray, axis: Axes) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _is_innermost(a: ndarray, axes: tuple[int, ...]) -> bool:
    """Whether each result comes from one run of memory."""
    flags, first = a._raw.flags, min(axes, default=0)
    by_columns = flags.f_contiguous and max(axes, default=-1) == len(axes) - 1
    return by_columns or (flags.c_contiguous and first == a.ndim - len(axes))


def _steps(name: str, a: ndarray, axes: tuple[int, ...]) -> Steps:
    if len(axes) < a.ndim or not a.flags.forc:
        issued = KERNEL
    elif name in _BY_CUB:
        before, after = KERNEL if a.flags.fnc else (), KERNEL if "arg" in name else ()
        issued = before + steps.cub_reduction(a.nbytes) + after
    else:
        issued = steps.own_reduction(a.size)
    if name in ("nanmax", "nanmin"):  # CuPy looks for a run of NaNs alone, to warn of it.
        issued += 2 * KERNEL + READBACK
    return issued


def mean(
    a: ndarray, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> ndarray:
    is_inexact = on_device(a).dtype.char in "fdFD"
    if (
        is_inexact
        and a.size
        and np.dtype(dtype or a.dtype) == a.dtype
        and _is_innermost(a, _axes(a, axis))
    ):
        result = reduce("sum", a, axis, out, keepdims)
        UFUNCS["divide"](result, a.size // result.size, result, casting="unsafe")
    else:
        result = reduce("mean", a, axis, out, keepdims, dtype)
    return result if out is not None or (is_inexact and dtype is None) else result.copy()


def var(
    a: ndarray,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    centre = mean(a, axis, a.dtype if a.dtype.kind in "fc" else float, keepdims=True)
    return reduce("var", a, axis, out, keepdims, dtype, centre, ddof=ddof)


def std(
    a: ndarray,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    return UFUNCS["sqrt"](var(a, axis, dtype, None, ddof, keepdims), out=out)


def _wider(items: np.ndarray, axes: tuple[int, ...], length: int) -> np.dtype | None:
    """The type to add in, where the items' own would lose more than it does on a GPU."""
    in_pairs = items.flags.c_contiguous and items.ndim - 1 in axes
    if items.dtype.char == "e" or (
        items.dtype.char in "fF" and length > _LONG_SUM and not in_pairs
    ):
        return np.result_type(items.dtype, np.float64)
    return None


def _position(name: str, items: np.ndarray, axes: tuple[int, ...], keepdims: bool) -> np.ndarray:
    """CuPy's argmax and its kin take several axes, as if they were one."""
    kept = [n for axis, n in enumerate(items.shape) if axis not in axes]
    rows = np.moveaxis(items, axes, range(len(kept), items.ndim))
    found = getattr(np, name)(rows.reshape(*kept, math.prod(rows.shape[len(kept) :])), axis=-1)
    return np.expand_dims(found, axes) if keepdims else found


def _with_dtype(name: str) -> Reduction:
    def reduction(
        a: ndarray, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        return reduce(name, a, axis, out, keepdims, dtype)

    return reduction


def _plain(name: str) -> Reduction:
    def reduction(
        a: ndarray, axis: Axes = None, out: Any = None, keepdims: bool = False
    ) -> ndarray:
        return reduce(name, a, axis, out, keepdims)

    return reduction


def _spread(name: str) -> Reduction:
    def reduction(
        a: ndarray,
        axis: Axes = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> ndarray:
        return reduce(name, a, axis, out, keepdims, dtype, ddof=ddof)

    return reduction


def ptp(a: ndarray, axis: Axes = None, out: Any = None, keepdims: bool = False) -> ndarray:
    highest = reduce("max", a, axis, out, keepdims)
    return UFUNCS["subtract"](highest, reduce("min", a, axis, None, keepdims), highest)


def count_nonzero(a: ndarray, axis: Axes = None) -> ndarray:
    return reduce("count_nonzero", a, axis, None, False)


def trace(
    a: ndarray, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> ndarray:
    return reduce("sum", a.diagonal(offset, axis1, axis2), -1, out, False, dtype)


_DERIVED = {
    _with_dtype: "sum prod argmax argmin nansum nanprod nanmean nanargmax nanargmin",
    _plain: "max min all any nanmax nanmin",
    _spread: "nanvar nanstd",
}
FUNCTIONS: dict[str, Reduction] = {
    **{name: derive(name) for derive, names in _DERIVED.items() for name in names.split()},
    **{f.__name__: f for f in (mean, var, std, ptp, count_nonzero, trace)},
}
