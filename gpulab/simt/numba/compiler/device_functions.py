"""Whole-array operations, written as device functions so that they are checked and counted."""

from typing import Any


def fill(target: Any, value: Any) -> None:
    for position in range(len(target)):
        target[position] = value


def fill_from(target: Any, values: Any) -> None:
    for position in range(len(target)):
        target[position] = values[position]


def total(array: Any, result: Any) -> Any:
    for item in array:
        result += item if array.ndim == 1 else item.sum()
    return result


def extreme(array: Any, pick: Any) -> Any:
    result = array[0]
    for item in array[1:]:
        result = pick(result, item)
    return result
