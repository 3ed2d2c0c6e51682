"""Arguments and results that are nested in tuples, lists and dictionaries."""

from collections.abc import Callable
from typing import Any


def map_leaves(function: Callable[[Any], object], value: Any) -> Any:
    """`value` with `function` applied to whatever is inside its tuples, lists and dictionaries."""
    if type(value) is dict:
        return {key: map_leaves(function, member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([map_leaves(function, each) for each in value])
    return function(value)


def leaves_of(value: object) -> list[Any]:
    """Whatever is inside the tuples, lists and dictionaries of `value`, in order."""
    leaves: list[object] = []
    map_leaves(leaves.append, value)
    return leaves
