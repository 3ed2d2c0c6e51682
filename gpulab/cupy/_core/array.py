"""The array: a layout over device memory. `methods.py` gives it its methods and operators."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cuda.arrays import as_cuda_array
from gpulab.cupy._core import allocator, streams
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.device import Device
from gpulab.cupy._core.kinds import Call
from gpulab.devices.virtual import VirtualArray, VirtualDevice, VirtualPointer, library
from gpulab.devices.virtual.memory import GARBAGE, Allocation, aligned_bytes
from gpulab.unbacked import HostArray, Lengths, Order, UnbackedArray, bounds_of

Axes = int | tuple[int, ...] | None
Holding = Literal["garbage", "zeros", "anything"]
Layout = tuple[Lengths, np.dtype]
Operator = Callable[["ndarray", object], "ndarray"]

captured: ContextVar[list[Call] | None] = ContextVar("captured calls", default=None)
"""While this holds a list, calls go there and not to the log, and take nothing from the pool."""
SCRATCH = "a value inside a kernel"
"""Describes the allocations made meanwhile."""


@dataclass(frozen=True, repr=False)
class Flags:
    """What `ndarray.flags` gives."""

    c_contiguous: bool
    f_contiguous: bool
    owndata: bool

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    def __getitem__(self, name: str) -> bool:
        return {key.upper(): value for key, value in vars(self).items()}[name]

    def __repr__(self) -> str:
        return "\n".join(f"  {key.upper()} : {value}" for key, value in vars(self).items())


def _of_raw(name: str) -> Any:
    return property(operator.attrgetter(f"_raw.{name}"))


class ndarray:
    """An array on the virtual GPU, with the interface of `cupy.ndarray`."""

    __module__ = "cupy"  # as programs print it, and test it
    _raw: VirtualArray
    base: "ndarray | None" = None
    __array_priority__ = 100
    __class_getitem__: object = classmethod(GenericAlias)

    shape: Lengths = _of_raw("shape")
    strides: Lengths = _of_raw("strides")
    dtype: np.dtype = _of_raw("dtype")
    ndim: int = _of_raw("ndim")
    size: int = _of_raw("size")
    itemsize: int = _of_raw("itemsize")
    nbytes: int = _of_raw("nbytes")

    def __new__(
        cls,
        shape: object,
        dtype: DTypeLike = float,
        memptr: object = None,
        strides: Iterable[int] | None = None,
        order: str | None = "C",
    ) -> Self:
        array = object.__new__(cls)
        layout = UnbackedArray(lengths_of(shape), dtype, c_or_f(order))
        if strides is not None:
            layout = layout.strided(layout.shape, tuple(strides))
        if memptr is not None:
            start = allocator.array_at(memptr)
        else:
            start, (low, high) = allocate(shape, dtype)._raw, bounds_of(layout)
            if low < layout.address or high - low > layout.nbytes:
                raise ValueError("These strides reach outside the array's own bytes.")
        array._raw = start.at_start(layout.shape, layout.strides, layout.dtype)
        array.__array_finalize__(None)
        return array

    def __array_finalize__(self, parent: object) -> None:
        """Lets a subclass set up each new array of its own."""

    @property
    def flags(self) -> Flags:
        flags = self._raw.flags
        return Flags(flags.c_contiguous, flags.f_contiguous, self.base is None)

    @property
    def data(self) -> object:
        return allocator.pointer_to(self._raw)

    @property
    def device(self) -> object:
        return Device()

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        raw = self._raw
        return {
            "version": 3,
            "data": (VirtualPointer(raw), False),
            "shape": raw.shape,
            "strides": None if raw.flags.c_contiguous else raw.strides,
            "typestr": raw.dtype.str,
            "descr": raw.dtype.descr,
            "stream": streams.interface_stream(cast(VirtualDevice, raw.owner)),
        }

    def __len__(self) -> int:
        return len(self._raw)

    def __iter__(self) -> Iterator["ndarray"]:
        return map(self.__getitem__, range(len(self)))

    if TYPE_CHECKING:
        __add__: Operator
        __sub__: Operator
        __mul__: Operator
        __truediv__: Operator
        __floordiv__: Operator
        __matmul__: Operator
        __rpow__: Operator

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: object) -> "ndarray": ...
        def __setitem__(self, key: object, value: object) -> None: ...


def wrap(raw: VirtualArray, base: ndarray | None = None) -> ndarray:
    """CuPy's array over the device's own. `base` is the array that it is a view of."""
    array = object.__new__(ndarray if base is None else type(base))
    array._raw = raw
    if base is not None:
        array.base = base if base.base is None else base.base
        array.__array_finalize__(base)
    return array


def as_subclass(array: ndarray, kind: type[ndarray], parent: ndarray) -> ndarray:
    """The new `array` as an instance of `kind`, made from `parent`."""
    result = object.__new__(kind)
    result._raw, result.base = array._raw, array.base
    result.__array_finalize__(parent)
    return result


def adopted(value: object) -> Any:
    """`value`, as one of our arrays if it is any library's device array. Nothing is copied."""
    if isinstance(value, ndarray):
        return value
    if isinstance(value, VirtualArray):
        return wrap(value)
    if hasattr(type(value), "__cupy_get_ndarray__"):
        return cast(Any, value).__cupy_get_ndarray__()
    if not hasattr(value, "__cuda_array_interface__") or isinstance(value, type):
        return value
    device = virtual_gpu()
    waits = not (device.dry_run or isinstance(value, HostArray))
    return wrap(library.own(device, as_cuda_array(value, sync=waits)._raw))


def mirrored(value: object) -> object:
    """`value`, or its twin if it is the real CuPy's array, which a dry run must not touch."""
    is_real = type(value).__module__ == "cupy" and not isinstance(value, ndarray)
    return adopted(value) if is_real else value


def allocate(
    shape: object,
    dtype: DTypeLike | None,
    order: str | None = "C",
    holding: Holding = "garbage",
) -> ndarray:
    """A new array. It launches nothing. If all of it will be written, it may hold anything."""
    device, lengths, item = virtual_gpu(), lengths_of(shape), item_type(dtype)
    nbytes, order = math.prod(lengths) * item.itemsize, c_or_f(order)
    allocation = allocator.reserve(nbytes) if captured.get() is None else Allocation(SCRATCH)
    if device.dry_run:
        return wrap(VirtualArray(device, allocation, UnbackedArray(lengths, item, order)))
    data = aligned_bytes(nbytes)
    if holding != "anything":  # Pages that nothing had touched would still count as free RAM.
        data.fill(GARBAGE if holding == "garbage" else 0)
    return wrap(VirtualArray(device, allocation, np.ndarray(lengths, item, data, order=order)))


def blank(a: ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A NumPy array of `a`'s shape that takes no memory, for questions about the shape alone."""
    return np.broadcast_to(np.zeros((), dtype or a.dtype), a.shape)


def lengths_of(shape: Any) -> Lengths:
    """A shape, given as a number or a sequence of them."""
    if shape is None:
        raise TypeError("Use () not None as the shape of a single number.")
    given = shape if type(shape) is tuple or np.iterable(shape) else (shape,)
    lengths = tuple(map(operator.index, given))
    if bool in map(type, given):
        raise TypeError("An array's length must be an integer, not a bool.")
    if lengths and min(lengths) < 0:
        raise ValueError(f"Negative dimensions are not allowed, and the shape is {lengths}.")
    return lengths


def item_type(dtype: DTypeLike | None) -> np.dtype:
    """`dtype`, if a GPU can hold it."""
    item = np.dtype(dtype)
    is_record = item.kind == "V" and item.itemsize and not (item.hasobject or item.shape)
    if not (item.char in "?bhilqBHILQefdFD" or is_record) or not item.isnative:
        raise ValueError(
            f"Unsupported dtype {item}. A GPU array holds bools or numbers in native byte order: "
            "convert the items on the host first."
        )
    return item


def c_or_f(order: str | None) -> Order:
    if order is None or order in ("C", "c"):
        return "C"
    if order in ("F", "f"):
        return "F"
    raise ValueError(f"order not understood: {order!r}. Give 'C' or 'F'.")
