"""A partial summary as JSON, with its exact types and bits. To read one back runs no code."""

import base64
import io
from collections import Counter
from typing import cast

import numpy as np

from gpulab.errors import GpuLabError

Json = bool | int | float | str | list["Json"] | dict[str, "Json"] | None

_SEQUENCES = {"tuple": tuple, "list": list, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, type[dict]] = {"dict": dict, "Counter": Counter}


def to_json(value: object) -> Json:
    """What JSON has no type for becomes a list that starts with the name of its type."""
    name = type(value).__name__
    if isinstance(value, np.generic) or type(value) is np.ndarray:
        if not value.dtype.hasobject:
            np.save(npy := io.BytesIO(), value, allow_pickle=False)
            kind = "scalar" if isinstance(value, np.generic) else "array"
            return [kind, base64.b64encode(npy.getvalue()).decode()]
    elif value is None or isinstance(value, bool | int | float | str):
        return value
    elif isinstance(value, complex):
        return ["complex", value.real, value.imag]
    elif isinstance(value, tuple | list | set | frozenset) and type(value) in _SEQUENCES.values():
        return [name, *map(to_json, value)]
    elif isinstance(value, dict) and type(value) in _MAPPINGS.values():
        return [name, *map(to_json, value.items())]
    raise GpuLabError(
        f"A checkpoint cannot hold the {name} in this summary. Make it of numbers, strings, NumPy "
        "arrays, and plain tuples, lists, sets, dicts or Counters; or leave `resume` out."
    )


def from_json(data: Json) -> object:
    match data:
        case ["array" | "scalar" as kind, str(text)]:
            array = np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
            return array if kind == "array" else array[()]
        case ["complex", float(real), float(imag)]:
            return complex(real, imag)
        case [str(name), *items] if name in _SEQUENCES:
            return _SEQUENCES[name](map(from_json, items))
        case [str(name), *pairs]:
            return _MAPPINGS[name](dict(cast(tuple, from_json(pair)) for pair in pairs))
    return data
