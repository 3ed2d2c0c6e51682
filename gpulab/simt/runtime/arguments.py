"""Turns NumPy arguments into views of device memory. Arrays that overlap share one `Memory`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from gpulab.errors import KernelError
from gpulab.simt.runtime.memory import Array, Kind, Memory, granule
from gpulab.simt.runtime.values import View

Place = tuple[int, ...]
"""An argument's position, then its position in each tuple that holds it."""


def arrays_in(args: Sequence[Any], place: Place = ()) -> Iterator[tuple[Place, np.ndarray]]:
    for position, argument in enumerate(args):
        if isinstance(argument, tuple):
            yield from arrays_in(argument, (*place, position))
        elif isinstance(argument, np.ndarray | np.void):
            yield (*place, position), np.asarray(argument)


def map_arguments(
    args: Sequence[Any], change: Callable[[Place, Any], Any], place: Place = ()
) -> tuple[Any, ...]:
    """`args`, with `change` applied to all that is not a tuple."""
    changed = [
        map_arguments(argument, change, (*place, position))
        if isinstance(argument, tuple)
        else change((*place, position), argument)
        for position, argument in enumerate(args)
    ]
    return tuple_like(args, changed)


def tuple_like(original: Sequence[Any], items: Iterable[Any]) -> tuple[Any, ...]:
    """`items` as a tuple, with the names of `original` if it has any: a kernel may use them."""
    return getattr(original, "_make", tuple)(items)


def view_arguments(
    args: Sequence[Any], uses: Mapping[Any, set[Kind]], finest_view: int
) -> dict[Place, View]:
    """A view for each array, given how the kernel uses each and the smallest item it views."""
    views = {}
    for group in _overlapping(dict(arrays_in(args))):
        data = bytes_under(list(group.values()))
        start = data.ctypes.data
        sizes = [finest_view]
        for place, array in group.items():
            _check_aligned(place, array)
            sizes += granule(array.dtype), array.ctypes.data - start, *array.strides
        kinds = {kind for place in group for kind in uses.get(place, ())}
        memory = Memory("global", data, math.gcd(*sizes), kinds)
        for place, array in group.items():
            views[place] = view_of(array, memory, array.ctypes.data - start)
    return views


def view_of(array: np.ndarray, memory: Memory, offset_bytes: int = 0) -> View:
    origin = np.int64(offset_bytes // memory.cell_bytes)
    strides = tuple(np.int64(stride // memory.cell_bytes) for stride in array.strides)
    shape = tuple(map(np.int64, array.shape))
    return View(Array(memory, origin), array.dtype, origin, shape, strides)


def _overlapping(arrays: dict[Place, np.ndarray]) -> list[dict[Place, np.ndarray]]:
    groups: list[dict[Place, np.ndarray]] = []
    reach = 0
    for place, array in sorted(arrays.items(), key=lambda entry: byte_bounds(entry[1])):
        low, high = byte_bounds(array)
        if not array.size:
            groups.insert(0, {place: array})
            continue
        if low >= reach:
            groups.append({})
        groups[-1][place] = array
        reach = max(reach, high)
    return groups


def bytes_under(arrays: list[np.ndarray]) -> np.ndarray:
    """Every byte from the lowest item of `arrays` to the highest, with no copy."""
    if not arrays[0].size:
        return np.empty(0, np.uint8)
    lows, highs = zip(*map(byte_bounds, arrays), strict=True)
    interface = {
        "version": 3,
        "typestr": "|u1",
        "shape": (max(highs) - min(lows),),
        "data": (min(lows), not any(array.flags.writeable for array in arrays)),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owners=arrays))


def _check_aligned(place: Place, array: np.ndarray) -> None:
    if not array.flags.aligned:
        raise KernelError(
            f"Argument {place[0] + 1} of the kernel holds {array.dtype} items at addresses that "
            f"are not multiples of {array.dtype.alignment}, and a GPU faults on those. Copy it, "
            "or start the view on a whole item."
        )
