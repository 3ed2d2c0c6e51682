"""Arrays joined from parts: a copy for each part, or one kernel for many small ones."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpulab.cupy._core import assignment, kinds, steps, views
from gpulab.cupy._core.array import allocate, ndarray
from gpulab.cupy._core.calls import check_out, on_device, run
from gpulab.cupy._core.transfers import asarray
from gpulab.units import MiB

_SMALL_PART_BYTES = 2 * MiB


def concatenate(
    tup: Iterable[ndarray],
    axis: int | None = 0,
    out: ndarray | None = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> ndarray:
    parts = [on_device(a).ravel() if axis is None else on_device(a) for a in tup]
    if not parts:
        raise ValueError("Joining needs at least one array.")
    if not all(a.ndim for a in parts):
        raise TypeError("0-d arrays cannot be concatenated. Use cp.stack, or cp.array.")
    if out is not None and dtype is not None:
        raise TypeError("Give out or dtype, not both.")
    along = normalize_axis_index(axis or 0, parts[0].ndim)
    others = {(a.ndim, a.shape[:along], a.shape[along + 1 :]) for a in parts}
    if len(others) > 1:
        shapes = ", ".join(dict.fromkeys(str(a.shape) for a in parts))
        raise ValueError(f"Arrays of shapes {shapes} differ in an axis other than {along}.")
    ((_, before, after),) = others
    shape, types = (*before, sum(a.shape[along] for a in parts), *after), {a.dtype for a in parts}
    if out is None:
        out = allocate(shape, np.result_type(*types) if dtype is None else dtype, "C", "anything")
    check_out(out, shape)
    if refused := [each for each in types if not np.can_cast(each, out.dtype, casting)]:
        raise TypeError(f"Cannot cast {refused[0]} to {out.dtype} by the rule {casting!r}.")
    _copy_parts(parts, along, out)
    return out


def _copy_parts(parts: list[ndarray], axis: int, out: ndarray) -> None:
    if len(parts) > steps.MANY_PARTS and out.nbytes < _SMALL_PART_BYTES * len(parts):

        def join(*items: np.ndarray) -> None:
            np.concatenate(items[:-1], axis, items[-1], casting="unsafe")

        run("cupy_concatenate", kinds.COPY.doing(steps.UPLOAD + steps.KERNEL), join, parts, (out,))
        return
    start = 0
    for part in parts:
        stop = start + part.shape[axis]
        assignment.copy_kernel(part, out[(slice(None),) * axis + (slice(start, stop),)])
        start = stop


def stack(tup: Iterable[ndarray], axis: int = 0, out: Any = None, **options: Any) -> ndarray:
    parts = [views.FUNCTIONS["expand_dims"](a, axis) for a in tup]
    return concatenate(parts, axis, out, **options)


def hstack(tup: Iterable[ndarray], **options: Any) -> ndarray:
    parts = [*map(views.FUNCTIONS["atleast_1d"], tup)]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), **options)


def vstack(tup: Iterable[ndarray], **options: Any) -> ndarray:
    return concatenate(map(views.FUNCTIONS["atleast_2d"], tup), 0, **options)


def dstack(tup: Iterable[ndarray]) -> ndarray:
    return concatenate(map(views.FUNCTIONS["atleast_3d"], tup), 2)


def column_stack(tup: Iterable[ndarray]) -> ndarray:
    return concatenate([a[:, None] if on_device(a).ndim == 1 else a for a in tup], 1)


def append(arr: object, values: object, axis: int | None = None) -> ndarray:
    return concatenate([asarray(arr), asarray(values)], axis)


def roll(a: ndarray, shift: Any, axis: Any = None) -> ndarray:
    """A copy whose items have moved along `axis`, with those that fall off put in front."""
    if axis is None:
        return roll(on_device(a).ravel(), shift, 0).reshape(a.shape)
    shifts = shift.tolist() if isinstance(shift, ndarray) else shift
    moves = [0] * on_device(a).ndim
    for move, each in np.broadcast(shifts, axis):
        moves[normalize_axis_index(each, a.ndim)] += int(move)
    result = assignment.allocate_like(a, a.dtype, "K")
    for pieces in itertools.product(*map(_rolled_pieces, moves, a.shape)):
        source, target = (tuple(piece[side] for piece in pieces) for side in (0, 1))
        assignment.assign(result[target], a[source])
    return result


def _rolled_pieces(move: int, length: int) -> list[tuple[slice, slice]]:
    """Where each piece of an axis comes from, and where it goes."""
    if not (move := move % max(length, 1)):
        return [(slice(None), slice(None))]
    return [(slice(-move), slice(move, None)), (slice(-move, None), slice(move))]


FUNCTIONS: dict[str, Callable[..., ndarray]] = {
    f.__name__: f for f in (concatenate, stack, hstack, vstack, dstack, column_stack, append, roll)
}
