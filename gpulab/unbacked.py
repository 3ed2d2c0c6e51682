"""Arrays with a shape and no storage, for dry runs.

NumPy cannot even describe 64 GiB where `np.intp` has 32 bits, so views are worked out here in
Python's integers. Each new array gets made-up addresses of its own, above any real one.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds, normalize_axis_tuple
from numpy.typing import DTypeLike

Order = Literal["C", "F"]
Lengths = tuple[int, ...]
Index = Any
"""Whatever NumPy takes between square brackets."""

_Unbacked = TypeVar("_Unbacked", bound="UnbackedArray")
_addresses = itertools.count(1 << 80, 1 << 80)


class ArrayFlags(Protocol):
    """The flags that NumPy's, CuPy's and unbacked arrays have in common."""

    @property
    def c_contiguous(self) -> bool: ...
    @property
    def f_contiguous(self) -> bool: ...


class _HasFlags(Protocol):
    @property
    def flags(self) -> ArrayFlags: ...


@dataclass(frozen=True)
class LayoutFlags:
    """The flags of an unbacked array, under NumPy's names."""

    c_contiguous: bool
    f_contiguous: bool
    writeable: bool = True
    aligned: bool = True

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    def __getitem__(self, name: str) -> bool:
        return getattr(self, {"C": "c_contiguous", "F": "f_contiguous"}.get(name, name.lower()))


class UnbackedArray:
    """The shape, strides and address of an array whose items are not stored anywhere."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike, order: Order = "C") -> None:
        item = np.dtype(dtype)
        self.shape: Lengths = (*shape, *item.shape)
        self.dtype: np.dtype = item.base
        self.strides = dense_strides(self.shape, self.itemsize, order)
        self.address = next(_addresses)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def flags(self) -> LayoutFlags:
        aligned = not math.gcd(self.address, *self.strides) % self.dtype.alignment
        return LayoutFlags(self._is_dense("C"), self._is_dense("F"), aligned=aligned)

    @property
    def T(self) -> Self:
        return self.transpose()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __getitem__(self, key: Index) -> Self:
        """A view, by a field's name or by integers, slices, `None` and `...`."""
        if isinstance(key, str):
            field = self.dtype[key]
            assert self.dtype.fields
            offset = self.dtype.fields[key][1]
            inner = dense_strides(field.shape, field.base.itemsize, "C")
            return self.strided(self.shape + field.shape, self.strides + inner, offset, field.base)
        axes, kept, offset = zip(self.shape, self.strides, strict=True), [], 0
        for index in self._one_for_each_axis(key):
            length, stride = (1, 0) if index is None else next(axes)
            if index is None or isinstance(index, slice):
                taken = range(length)[index or slice(None)]
                count = max(0, -((taken.start - taken.stop) // taken.step))
                kept.append((count, stride * taken.step))
                offset += stride * taken.start if count else 0
            elif -length <= index < length:
                offset += stride * (index % length)
            else:
                raise IndexError(f"index {index} is out of bounds for an axis with size {length}")
        return self.strided([n for n, _ in kept], [step for _, step in kept], offset)

    def as_type(self, kind: type[_Unbacked]) -> _Unbacked:
        """A view of another class, as NumPy's `view(type=kind)`."""
        view = object.__new__(kind)
        vars(view).update(vars(self.strided(self.shape, self.strides)))
        return view

    def view(self, dtype: DTypeLike | None = None) -> Self:
        item = self.dtype if dtype is None else np.dtype(dtype)
        if item.itemsize == self.itemsize:
            return self.strided(self.shape, self.strides, 0, item)
        if not self.shape or (self.shape[-1] > 1 and self.strides[-1] != self.itemsize):
            raise ValueError("To view items of another size, the last axis must be contiguous.")
        count, left_over = divmod(self.shape[-1] * self.itemsize, item.itemsize)
        if left_over:
            raise ValueError(f"The last axis does not hold a whole number of {item} items.")
        return self.strided((*self.shape[:-1], count), (*self.strides[:-1], item.itemsize), 0, item)

    def reshape(self, *shape: int | Sequence[int], order: Order = "C") -> Self:
        """A view if this is contiguous in `order`, or only axes of length 1 change. Else a copy."""
        lengths = shape_from(shape)
        if -1 in lengths:
            rest = self.size // max(-math.prod(lengths), 1)
            lengths = tuple(rest if length == -1 else length for length in lengths)
        if math.prod(lengths) != self.size or min(lengths, default=0) < 0:
            raise ValueError(f"cannot reshape array of size {self.size} into shape {lengths}")
        if self._is_dense(order):
            return self.strided(lengths, dense_strides(lengths, self.itemsize, order))
        if [n for n in lengths if n != 1] == [n for n in self.shape if n != 1]:
            strides = (step for n, step in zip(self.shape, self.strides, strict=True) if n != 1)
            return self.strided(lengths, [0 if n == 1 else next(strides) for n in lengths])
        return type(self)(lengths, self.dtype, order)

    def transpose(self, *axes: int | Sequence[int]) -> Self:
        order = normalize_axis_tuple(shape_from(axes), self.ndim) or range(self.ndim)[::-1]
        return self.strided([self.shape[i] for i in order], [self.strides[i] for i in order])

    def strided(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int = 0,
        dtype: np.dtype | None = None,
    ) -> Self:
        """A view whose first item is `offset` bytes after this array's."""
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        view.shape, view.strides, view.address = tuple(shape), tuple(strides), self.address + offset
        view.dtype = self.dtype if dtype is None else dtype
        return view

    def __repr__(self) -> str:
        return f"<array of {self.dtype}, shape {self.shape}, with no storage: from a dry run>"

    def _is_dense(self, order: Order) -> bool:
        dense = dense_strides(self.shape, self.itemsize, order)
        axes = zip(self.shape, self.strides, dense, strict=True)
        return not self.size or all(n == 1 or have == need for n, have, need in axes)

    def _one_for_each_axis(self, key: Index) -> list[int | slice | None]:
        keys = list(key) if isinstance(key, tuple) else [key]
        missing = self.ndim - sum(index is not None and index is not ... for index in keys)
        if missing < 0:
            raise IndexError(f"too many indices for an array of {self.ndim} dimensions")
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * missing
        return [i if i is None or isinstance(i, slice) else operator.index(i) for i in keys]


HostArray = np.ndarray | UnbackedArray
"""What NumPy, or a dry run, holds on the host. It serves `isinstance` too."""


def dense_strides(shape: Sequence[int], itemsize: int, order: Order = "C") -> Lengths:
    """The strides of a contiguous array."""
    lengths = shape if order == "F" else shape[::-1]
    strides = tuple(itertools.accumulate(lengths, operator.mul, initial=itemsize))[:-1]
    return strides if order == "F" else strides[::-1]


def broadcast_shapes(*shapes: Lengths) -> Lengths:
    """`np.broadcast_shapes`, for lengths that need not fit in `np.intp`."""
    ndim = max(map(len, shapes))
    padded = ((1,) * (ndim - len(shape)) + shape for shape in shapes)
    axes = [{*lengths} - {1} for lengths in zip(*padded, strict=True)]
    if any(len(lengths) > 1 for lengths in axes):
        raise ValueError(f"could not broadcast together arrays of shapes {shapes}")
    return tuple(max(lengths, default=1) for lengths in axes)


def order_of(array: _HasFlags) -> Order:
    """Gives "F" for an array that is contiguous in Fortran order alone, and otherwise "C"."""
    flags = array.flags
    return "F" if flags.f_contiguous and not flags.c_contiguous else "C"


def strided_view(array: HostArray, shape: Lengths, strides: Lengths) -> HostArray:
    """A view that starts at the first item of `array`. Nothing checks its bounds."""
    if isinstance(array, UnbackedArray):
        return array.strided(shape, strides)
    return np.lib.stride_tricks.as_strided(array, shape, strides, subok=True)


def address_of(array: HostArray) -> int:
    """The address of the first item."""
    return array.address if isinstance(array, UnbackedArray) else array.ctypes.data


def bounds_of(array: HostArray) -> tuple[int, int]:
    """The lowest address of an item, and the address after the highest."""
    if isinstance(array, np.ndarray):
        if not array.flags.forc:
            return byte_bounds(array)
        start = array.ctypes.data
        return start, start + array.nbytes
    if not array.size:
        return array.address, array.address
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    low, high = (sum(pick(0, reach) for reach in reaches) for pick in (min, max))
    return array.address + low, array.address + high + array.itemsize


def shape_from(given: tuple[int | Sequence[int], ...]) -> Lengths:
    """NumPy takes a shape as one sequence, or as several numbers."""
    parts = (part if isinstance(part, Sequence | np.ndarray) else (part,) for part in given)
    return tuple(map(operator.index, itertools.chain.from_iterable(parts)))
