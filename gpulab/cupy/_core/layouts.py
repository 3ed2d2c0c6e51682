"""The shapes and dtypes of a function's results, found with no data, for a dry run.

The function runs on small arrays of ones. Each length of a result is a polynomial in the long
lengths that go in, so a few small runs give its value at the true ones.
"""

import functools
import itertools
import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from gpulab.cupy._core.nested import leaves_of, map_leaves
from gpulab.errors import GpuLabError
from gpulab.unbacked import Lengths, Order, order_of

_SHORT = 100
"""Lengths and integer arguments up to this are kept as they are."""
_STEP = 8
"""Stand-in lengths keep their remainder by this, so that halves and eighths round alike."""
_FEW_ITEMS = 1 << 12
_MOST_ITEMS = 1 << 26
_MOST_RUNS = 32


@dataclass(frozen=True)
class Placeholder:
    """An array, but for its items."""

    shape: Lengths
    dtype: np.dtype
    order: Order = "C"


def result_layouts(
    name: str, function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, Any]
) -> object:
    """What `function` returns, with a `Placeholder` for each array, as in its arguments."""
    if (found := extrapolated_layouts(function, args, kwargs)) is not None:
        return found
    if max(map(math.prod, _shapes((args, kwargs))), default=0) > _MOST_ITEMS:
        raise GpuLabError(
            f"A dry run cannot find the shape that {name.removeprefix('cupy_')} gives for these "
            "arguments. Check them on smaller arrays, outside the dry run."
        )
    return _trial(function, args, kwargs, {})


def extrapolated_layouts(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, Any]
) -> object:
    """The same from small runs. None if the arguments are small, or fit only at their lengths."""
    shapes = _shapes((args, kwargs))
    if max(map(math.prod, shapes), default=0) > _FEW_ITEMS:
        # A length that goes in once may come out squared, as in `tril_indices`.
        for times in (1, 2):
            with suppress(ValueError, IndexError):
                trial = functools.partial(_trial, function, args, kwargs)
                return _extrapolated(trial, [shape * times for shape in shapes])
    return None


def _trial(
    function: Callable[..., object], args: object, kwargs: object, lengths: Mapping[int, int]
) -> object:
    given, named = map_leaves(lambda value: _stand_in(value, lengths), (args, kwargs))
    with warnings.catch_warnings(action="ignore"):
        return map_leaves(_layout, function(*given, **named))


def _shapes(arguments: object) -> list[Lengths]:
    """Those of the arrays. An integer may be a length too."""
    sized = [leaf for leaf in leaves_of(arguments) if type(leaf) in (Placeholder, int)]
    return [leaf.shape if isinstance(leaf, Placeholder) else (leaf,) for leaf in sized]


def _extrapolated(trial: Callable[[Mapping[int, int]], object], shapes: list[Lengths]) -> object:
    degrees: Counter[int] = Counter()
    for shape in shapes:
        degrees |= Counter(length for length in shape if length > _SHORT)
    # Stand-ins keep the order of the true lengths. One more for each checks the polynomial.
    counts = itertools.count(_SHORT // _STEP + 1)
    points, check = {}, {}
    for length, degree in sorted(degrees.items()):
        stand_ins = [_STEP * next(counts) + length % _STEP for _ in range(degree + 2)]
        points[length], check[length] = stand_ins[:-1], stand_ins[-1]
    corners = [dict(zip(points, each, strict=True)) for each in itertools.product(*points.values())]
    if len(corners) > _MOST_RUNS:
        raise ValueError("too many different lengths")
    results = [trial(corner) for corner in corners]

    def at(lengths: Mapping[int, int]) -> object:
        shares = ([_lagrange(lengths[n], c[n], points[n]) for n in points] for c in corners)
        return _weighted(results, [*map(math.prod, shares)])

    if _array_shapes(at(check)) != _array_shapes(trial(check)):
        raise ValueError("not such a polynomial")
    return at({length: length for length in points})


def _weighted(results: list[object], weights: list[Fraction | int]) -> object:
    """The first of `results`, with each length the weighted sum of that length in all."""
    samples = zip(*map(leaves_of, results), strict=True)

    def summed(first: object) -> object:
        layouts = next(samples)
        if not isinstance(first, Placeholder):
            return first
        axes = zip(*(layout.shape for layout in layouts), strict=True)
        sums = (sum(w * n for w, n in zip(weights, axis, strict=True)) for axis in axes)
        return replace(first, shape=tuple(max(round(total), 0) for total in sums))

    return map_leaves(summed, results[0])


def _array_shapes(result: object) -> list[Lengths]:
    return [leaf.shape for leaf in leaves_of(result) if isinstance(leaf, Placeholder)]


def _lagrange(x: int, point: int, points: list[int]) -> Fraction | int:
    """The share of the value at `point` in that at `x`, of a polynomial through `points`."""
    return math.prod(Fraction(x - other, point - other) for other in points if other != point)


def _stand_in(value: object, lengths: Mapping[int, int]) -> object:
    if isinstance(value, Placeholder):
        shape = [lengths.get(n, n) for n in value.shape]
        if math.prod(shape) > _MOST_ITEMS:
            raise ValueError("too many long axes")
        return np.ones(shape, value.dtype)
    return lengths.get(value, value) if type(value) is int else value


def _layout(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return Placeholder(value.shape, value.dtype, order_of(value))
    return value
