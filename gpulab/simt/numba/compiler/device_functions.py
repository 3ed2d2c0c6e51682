"""Whole-array operations, written as device functions so that they are checked and counted.

They are typed as the kernel that calls them is compiled, so their annotations can only say Any.
"""

import math
from typing import Any

import numpy as np


def fill(target: Any, value: Any) -> None:
    for position in range(len(target)):
        target[position] = value


def fill_from(target: Any, values: Any) -> None:
    for position in range(len(target)):
        target[position] = values[position]


def copy(target: Any, source: Any) -> None:
    for position in range(target.size):
        target.flat[position] = source.flat[position]


def contains(wanted: Any, items: Any) -> bool:
    found = False
    for item in _each(items):
        found |= item == wanted
    return found


def total(items: Any, result: Any) -> Any:
    for item in _each(items):
        result += item
    return result


def extreme(items: Any, pick: Any) -> Any:
    result = _first(items)
    for position, item in enumerate(items):
        result = pick(result, item) if position else item
    return result


def product(array: Any, result: Any) -> Any:
    for item in array.flat:
        result *= item
    return result


def nansum(array: Any, result: Any) -> Any:
    for item in array.flat:
        if item == item:
            result += item
    return result


def nanprod(array: Any, result: Any) -> Any:
    for item in array.flat:
        if item == item:
            result *= item
    return result


def mean(array: Any) -> Any:
    return array.sum() / array.size


def nanmean(array: Any) -> Any:
    count, result = 0, 0.0
    for item in array.flat:
        if item == item:
            count, result = count + 1, result + item
    return result / count


def var(array: Any) -> Any:
    centre, result = array.mean(), 0.0
    for item in array.flat:
        result += abs(item - centre) ** 2
    return result / array.size


def std(array: Any) -> Any:
    return math.sqrt(array.var())


def count_nonzero(array: Any) -> int:
    count = 0
    for item in array.flat:
        count += item != 0
    return count


def any_of(array: Any) -> Any:
    return np.count_nonzero(array) > 0


def all_of(array: Any) -> Any:
    return np.count_nonzero(array) == array.size


def place_of_extreme(array: Any, is_better: Any) -> int:
    """As in NumPy, the first NaN wins."""
    best, place = array.flat[0], 0
    for position, item in enumerate(array.flat):
        if best == best and (item != item or is_better(item, best)):
            best, place = item, position
    return place


def index_of(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError


def map_one(function: Any, x: Any, out: Any) -> None:
    for place in np.ndindex(out.shape):
        out[place] = function(_broadcast(x, out, place))


def map_two(function: Any, x: Any, y: Any, out: Any) -> None:
    for place in np.ndindex(out.shape):
        out[place] = function(_broadcast(x, out, place), _broadcast(y, out, place))


def _each(items: Any) -> Any:
    """`items.flat` of an array, or any other `items`. This and the next two are in the library."""


def _first(items: Any) -> Any:
    """The first item of an array or a range."""


def _broadcast(operand: Any, out: Any, place: Any) -> Any:
    """The item of `operand`, an array or a number, that goes with `out[place]`."""
