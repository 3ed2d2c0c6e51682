"""Reads the signatures that `cuda.jit` takes, as text or as Numba's objects, without Numba."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from gpulab.errors import KernelError

_ALIASES = {
    "boolean": "?",
    "bool_": "?",
    "bool": "?",
    "b1": "?",
    "char": "i1",
    "uchar": "u1",
    "byte": "u1",
    "float_": "f4",
    "intp": "i8",
    "uintp": "u8",
    "size_t": "u8",
    "ssize_t": "i8",
    "int_": "i8",
    "uint": "u8",
    "long_": "i8",
    "ulong": "u8",
}
_NUMPY_NAMES = """
    int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128
    i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 short ushort intc uintc longlong ulonglong double
"""
NUMBER_TYPES = {
    name: np.dtype(_ALIASES.get(name, name)) for name in (*_NUMPY_NAMES.split(), *_ALIASES)
}
"""Numba's names for the types of numbers."""
_SCALAR_TYPES = {
    np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
}


@dataclass(frozen=True, slots=True)
class Declared:
    """One type in a signature. With no `item` and no `parts`, it is one that is not checked."""

    item: np.dtype | None = None
    ndim: int | None = None
    """None for a number or a record."""
    layout: str = "A"
    """The order of an array's items: "C", "F", or "A" for any."""
    parts: tuple["Declared", ...] | None = None
    """The items of a tuple. `void` has none."""

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> "Declared":
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else (axes,))]
        return Declared(self.item, len(steps), "C" if steps[-1] else "F" if steps[0] else "A")

    def __call__(self, *arguments: object) -> "Signature | np.generic":
        if self.item is not None and len(arguments) == 1 and isinstance(arguments[0], Number):
            return self.item.type(arguments[0])  # A cast on the host, as in Numba.
        return Signature(tuple(map(_declared, arguments)), self)

    def __str__(self) -> str:
        if self.parts is not None:
            return f"({', '.join(map(str, self.parts))})" if self.parts else "void"
        name = "any" if self.item is None else "record" if self.item.names else str(self.item)
        if self.ndim is None:
            return name
        unit_step = {"C": self.ndim - 1, "F": 0}.get(self.layout)
        return f"{name}[{', '.join('::1' if n == unit_step else ':' for n in range(self.ndim))}]"


VOID = Declared(parts=())


@dataclass(frozen=True, slots=True)
class Signature:
    arguments: tuple[Declared, ...]
    result: Declared | None
    """None where it is left to be inferred."""

    def __str__(self) -> str:
        return f"{self.result or ''}({', '.join(map(str, self.arguments))})"


TYPES: dict[str, object] = {
    **{name: Declared(item) for name, item in NUMBER_TYPES.items()},
    "void": VOID,
    "none": VOID,
    "Array": lambda dtype, ndim, layout, **_: Declared(dtype.item, ndim, layout),
    "UniTuple": lambda dtype, count: Declared(parts=(dtype,) * count),
    "Tuple": lambda parts: Declared(parts=tuple(parts)),
    "NPDatetime": lambda unit: Declared(np.dtype(f"M8[{unit}]")),
    "NPTimedelta": lambda unit: Declared(np.dtype(f"m8[{unit}]")),
    "CPointer": lambda dtype: Declared(),
}
"""What `numba.types` offers a signature."""


def parse_signature(signature: Any) -> Signature:
    """Takes text such as "void(float32[:], int64)", a tuple of types, or a Numba signature."""
    try:
        # As in Numba, the text is a Python expression.
        given = eval(signature, {"__builtins__": TYPES}) if type(signature) is str else signature
        if isinstance(given, Signature):
            return given
        if isinstance(given, tuple):
            return Signature(tuple(map(_declared, given)), None)
        result = given.return_type
        return Signature(
            tuple(map(_declared, given.args)), None if result is None else _declared(result)
        )
    except (AttributeError, IndexError, NameError, SyntaxError, TypeError) as error:
        cause = f" ({error})" if isinstance(error, NameError | SyntaxError) else ""
        raise KernelError(
            f"{signature!r} is not a signature{cause}. Try 'void(float32[:], int64)'."
        ) from None


def _declared(kind: Any) -> Declared:
    if isinstance(kind, Declared):
        return kind
    if not type(kind).__module__.startswith("numba."):
        raise TypeError(kind)
    if hasattr(kind, "layout"):
        return Declared(named_dtype(kind.dtype), kind.ndim, kind.layout)
    if type(kind).__name__ in ("Tuple", "UniTuple"):
        return Declared(parts=tuple(map(_declared, kind.types)))
    return VOID if str(kind) == "none" else Declared(named_dtype(kind))


def named_dtype(thing: Any) -> np.dtype | None:
    """The dtype that `np.float32`, `numba.float32` or a dtype stands for."""
    if isinstance(thing, np.dtype):
        return thing
    if isinstance(thing, Declared) and thing.ndim is None:
        return thing.item
    if isinstance(thing, type) and thing in _SCALAR_TYPES:
        return np.dtype(thing)
    if type(thing).__module__.startswith("numba."):
        match type(thing).__name__:
            case "Boolean" | "Integer" | "Float" | "Complex" | "NPDatetime" | "NPTimedelta":
                return np.dtype(thing.name.removesuffix("[]"))
            case "UnicodeCharSeq" | "CharSeq" as name:
                return np.dtype(f"{'S' if name == 'CharSeq' else 'U'}{thing.count}")
            case "Record":
                return thing.dtype
    return None
