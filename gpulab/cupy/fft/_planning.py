"""The steps of a transform: cast, pad, copy, run a plan, scale. Each is a kernel on a GPU."""

import math
import operator
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpulab import cupy as cp
from gpulab.cupy._core.array import adopted, ndarray
from gpulab.cupy.fft._cache import get_plan_cache, nd_planning
from gpulab.cupy.fft._plans import (
    CUFFT_FORWARD,
    CUFFT_INVERSE,
    TYPES,
    FftPlan,
    Plan1d,
    PlanNd,
    get_current_plan,
)
from gpulab.errors import needing_device_array

Numbers = int | Sequence[int] | None
Sizes = int | Sequence[int | None] | None
Points = list[tuple[int, int]]
"""The axes to transform, each with its number of points. A real transform halves the last."""


def _fft_type(dtype: np.dtype, value_type: str) -> int:
    codes = {"C2C": "FF", "R2C": "fF", "C2R": "Ff"}[value_type]
    codes = codes if dtype.char in "efF" else codes.replace("f", "d").replace("F", "D")
    return next(fft_type for fft_type in TYPES if TYPES[fft_type] == codes)


def _points(a: ndarray, s: Sizes, axes: Numbers, value_type: str) -> Points:
    sizes = None if s is None else list(s) if np.iterable(s) else [s]
    if axes is None:
        axes = range(-(a.ndim if sizes is None else len(sizes)), 0)
    chosen = normalize_axis_tuple(axes, a.ndim, allow_duplicate=True)
    if sizes is not None and len(sizes) != len(chosen):
        raise ValueError(f"Shape and axes have different lengths: {s} and {axes}.")
    whole = [a.shape[axis] for axis in chosen]
    if value_type != "C2C" and not chosen:
        raise IndexError("A real transform needs at least one axis.")
    if value_type == "C2R":
        whole[-1] = 2 * (whole[-1] - 1)
    counts = [
        w if n is None else operator.index(n) for n, w in zip(sizes or whole, whole, strict=True)
    ]
    if min(counts, default=1) < 1:
        raise ValueError(f"Invalid number of FFT data points ({min(counts)}) specified.")
    return list(zip(chosen, counts, strict=True))


def _resized(a: ndarray, points: Points, value_type: str) -> ndarray:
    """`a`, cut or padded with zeros to what the transform reads."""
    sides = dict(enumerate(a.shape)) | dict(points)
    if value_type == "C2R":
        sides[points[-1][0]] = points[-1][1] // 2 + 1
    if (shape := tuple(sides.values())) == a.shape:
        return a
    kept = a[tuple(map(slice, shape))]
    if kept.shape == shape:
        return kept
    padded = cp.zeros(shape, a.dtype)
    padded[tuple(map(slice, kept.shape))] = kept
    return padded


def _order(a: ndarray) -> Literal["C", "F"]:
    return "F" if a.flags.f_contiguous and not a.flags.c_contiguous else "C"


def _in_one_plan(a: ndarray, points: Points, value_type: str) -> Points | None:
    """The points in a plan's order, if two or three neighbouring axes at one end of the array."""
    ordered = sorted(points)
    axes = [axis for axis, _ in ordered]
    at_an_end = [list(range(a.ndim))[: len(axes)], list(range(a.ndim))[-len(axes) :]]
    real_fits = value_type == "C2C" or (ordered[-1] == points[-1] and _order(a) == "C")
    return ordered if len(axes) in (2, 3) and axes in at_an_end and real_fits else None


def _plan_key(a: ndarray, points: Points, fft_type: int) -> tuple:
    axes, shape = zip(*points, strict=True)
    batch = math.prod(side for axis, side in enumerate(a.shape) if axis not in axes)
    return (
        (*shape, fft_type, batch, None)
        if len(axes) == 1
        else (shape, fft_type, batch, axes, _order(a))
    )


def _new_plan(key: tuple) -> FftPlan:
    return PlanNd(*key) if isinstance(key[0], tuple) else Plan1d(*key)


def _plan_for(key: tuple, given: FftPlan | None) -> FftPlan:
    if given is None:
        cache = get_plan_cache()
        if (plan := cache.get(key)) is None:
            cache[key] = plan = _new_plan(key)
        return plan
    if getattr(given, "key", None) != key:
        raise ValueError(
            f"The cuFFT plan and a.shape do not match: this transform needs {key} (points, type, "
            f"batch), not {getattr(given, 'key', given)}. Make a plan with get_fft_plan."
        )
    return given


def get_fft_plan(
    a: ndarray, shape: Sizes = None, axes: Numbers = None, value_type: str = "C2C"
) -> FftPlan:
    """A plan of your own for transforms of arrays like `a`. It is not kept in the cache."""
    if not (a.flags.c_contiguous or a.flags.f_contiguous):
        raise ValueError("A plan is for a contiguous array. Copy it first.")
    points = _points(a, shape, axes, value_type)
    if not (planned := points if len(points) == 1 else _in_one_plan(a, points, value_type)):
        raise ValueError(
            "One plan takes up to three neighbouring axes, with the first or the last."
        )
    return _new_plan(_plan_key(a, planned, _fft_type(a.dtype, value_type)))


def transform(
    a: ndarray,
    s: Sizes,
    axes: Numbers,
    norm: str | None,
    overwrite_x: bool = False,
    *,
    plan: FftPlan | None = None,
    value_type: str,
    inverse: bool,
) -> ndarray:
    """Any of the transforms: in one plan if cuFFT has one for these axes, or else axis by axis."""
    if not isinstance(a := adopted(a), ndarray):
        raise needing_device_array(
            TypeError("The input array a must be a cupy.ndarray. Upload it with cupy.asarray.")
        )
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"Invalid norm value {norm!r}: use 'backward', 'ortho' or 'forward'.")
    if plan and get_current_plan():
        raise RuntimeError("Use the cuFFT plan either as a context manager or as an argument.")
    plan, points = plan or get_current_plan(), _points(a, s, axes, value_type)
    if not points:
        return a
    a = a.astype(TYPES[_fft_type(a.dtype, value_type)][0], copy=False)
    a = _resized(a, points, value_type)
    may_share = isinstance(plan, PlanNd) if plan else nd_planning.get()
    if may_share and (together := _in_one_plan(a, points, value_type)):
        steps = [(together, value_type)]
    else:
        last, others = [(points[-1:], value_type)], [([each], "C2C") for each in points[:-1]]
        steps = last + others if value_type == "R2C" else others + last
    power = 0.5 if norm == "ortho" else inverse != (norm == "forward")
    for step, kind in steps:
        a = _step(a, step, kind, inverse, overwrite_x, plan)
        if power:
            cp.divide(a, math.prod(count for _, count in step) ** power, out=a)
    return a


def _step(
    a: ndarray,
    points: Points,
    value_type: str,
    inverse: bool,
    overwrite: bool,
    given: FftPlan | None,
) -> ndarray:
    axis, count = points[0]
    if len(points) == 1 and axis != a.ndim - 1:
        turned = _step(
            a.swapaxes(axis, -1), [(a.ndim - 1, count)], value_type, inverse, overwrite, given
        )
        return turned.swapaxes(axis, -1)
    if len(points) == 1:
        as_it_is = a.base is None and a.flags.c_contiguous
    else:
        as_it_is = a.flags.c_contiguous or a.flags.f_contiguous
    if not as_it_is or (value_type == "C2R" and not overwrite):  # C2R spoils its input.
        a = a.copy()
    plan = _plan_for(_plan_key(a, points, _fft_type(a.dtype, value_type)), given)
    out = a if overwrite and value_type == "C2C" else plan.get_output_array(a, _order(a))
    if out.size:
        plan.fft(a, out, CUFFT_INVERSE if inverse else CUFFT_FORWARD)
    return out
