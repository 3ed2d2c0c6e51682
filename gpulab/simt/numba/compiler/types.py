"""Numba's types, as far as kernels use them. A number's type is a NumPy dtype."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpulab.simt.numba.values import Value, cast

BOOL, INT32, INT64 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64)
UINT32, UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)


@dataclass(frozen=True, slots=True)
class ArrayType:
    """An array or, with no dimensions and an item that has fields, one record."""

    item: np.dtype
    ndim: int
    roots: frozenset[Hashable]
    """What it may be a view of: the places of arguments, or the names of memory spaces."""
    packed: bool = False
    """Whether it is, or lies in, a record that promises no alignment."""

    def __str__(self) -> str:
        item = "record" if self.item.names else str(self.item)
        return f"{self.ndim}D {item} array" if self.ndim or not self.item.names else item


@dataclass(frozen=True, slots=True)
class TupleType:
    items: tuple["Type", ...]
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"tuple ({', '.join(map(str, self.items))})"


@dataclass(frozen=True, slots=True, eq=False)
class Static:
    """Something known while compiling that has no value in a thread: a module, a type, a string."""

    value: Any

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, Static) and type(other.value) is type(self.value)
        return same_kind and self.value == getattr(other, "value", None)

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __str__(self) -> str:
        return getattr(self.value, "__name__", repr(self.value))


@dataclass(frozen=True, slots=True)
class TypeConflict:
    """The type of a variable that holds things with no common type on different paths."""

    first: "Type"
    second: "Type"


Type = np.dtype | ArrayType | TupleType | Static | TypeConflict
NONE = Static(None)
DIM3 = TupleType((INT32,) * 3, ("x", "y", "z"))
"""`threadIdx` and its kin, which have the attributes of a named tuple but not its indices."""


def is_number(kind: Type, kinds: str = "biufc") -> bool:
    return isinstance(kind, np.dtype) and kind.kind in kinds


def number_type(value: Any) -> np.dtype:
    """A Python float is a float64, and a Python int an int64."""
    if isinstance(value, np.generic):
        return value.dtype
    if isinstance(value, int) and not isinstance(value, bool):
        return INT64 if value < 2**63 else UINT64
    return np.asarray(value).dtype


def arithmetic_type(first: np.dtype, second: np.dtype) -> np.dtype:
    """Integers widen to 64 bits. A float32 stays one only beside integers of 16 bits or fewer."""
    if first.kind in "biu" and second.kind in "biu":
        return UINT64 if first.kind == second.kind == "u" else INT64
    return np.promote_types(first, second)


def unify(first: Type, second: Type) -> Type:
    """The one type of a variable that has `first` on one path and `second` on another."""
    match first, second:
        case (TypeConflict() as conflict, _) | (_, TypeConflict() as conflict):
            return conflict
        case np.dtype() as a, np.dtype() as b:
            return np.promote_types(a, b)
        case ArrayType() as a, ArrayType() as b if (a.item, a.ndim) == (b.item, b.ndim):
            return replace(a, roots=a.roots | b.roots)
        case TupleType() as a, TupleType() as b if len(a.items) == len(b.items):
            items = tuple(map(unify, a.items, b.items))
            if not any(isinstance(item, TypeConflict) for item in items):
                return replace(a, items=items)
        case Static(), Static() if first == second:
            return first
    return TypeConflict(first, second)


def converter(source: Type, target: Type) -> Callable[[Value], Value] | None:
    """What makes a `source` into a `target`, or None if it is one already."""
    if isinstance(source, np.dtype) and isinstance(target, np.dtype) and source != target:
        if source.kind + target.kind in ("fi", "fu") or not {source.kind, target.kind} <= {*"biuf"}:
            return lambda value: cast(value, target)
        return target.type  # It converts arrays too, and scalars faster than `astype`.
    if isinstance(source, TupleType) and isinstance(target, TupleType):
        steps = list(map(converter, source.items, target.items))
        if any(steps):
            return lambda value: tuple(
                step(item) if step else item for step, item in zip(steps, value, strict=True)
            )
    return None


def named_dtype(thing: Any) -> np.dtype | None:
    """The dtype that `np.float32`, `numba.float32` or a dtype stands for."""
    if isinstance(thing, np.dtype):
        return thing
    if isinstance(thing, type) and issubclass(thing, np.number | np.bool_):
        return np.dtype(thing)
    if type(thing).__module__.startswith("numba."):
        if type(thing).__name__ in ("Boolean", "Integer", "Float", "Complex"):
            return np.dtype(thing.name)
        if type(thing).__name__ == "Record":
            return thing.dtype
    return None
