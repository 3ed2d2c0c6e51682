"""The host arrays of a dry run: as much of NumPy as a pipeline uses, with no storage."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from gpulab.devices.virtual.arrays import gives_view
from gpulab.devices.virtual.pinned import (
    TOUCH_NO_ITEM,
    WRITE_FIRST_ARGUMENT,
    Guard,
    report_buffer_request,
    report_use,
)
from gpulab.errors import OutOfMemoryError
from gpulab.unbacked import (
    HostArray,
    Index,
    Order,
    UnbackedArray,
    bounds_of,
    broadcast_shapes,
    order_of,
)
from gpulab.units import format_size

# NumPy's own code for these needs only the methods below.
_LAYOUT_FUNCTIONS = {"shape", "size", "ndim", "reshape", "swapaxes", "split", "array_split"}


class UnbackedHostArray(UnbackedArray, NDArrayOperatorsMixin):
    """A host array that reads as zeros and forgets what is written to it.

    Slicing, assignment and arithmetic take no memory. If it is pinned, each use is checked against
    the copies in flight, as for a `PinnedArray`.
    """

    guard: Guard | None = None
    base: "UnbackedHostArray | None" = None

    def strided(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int = 0,
        dtype: np.dtype | None = None,
    ) -> Self:
        view = super().strided(shape, strides, offset, dtype)
        view.base = self if self.base is None else self.base  # which keeps it pinned
        return view

    def __getitem__(self, key: Index) -> Any:
        if not gives_view(key):
            self._report(key, writes=False)
            return self._zeros()[key]
        view = super().__getitem__(key)
        if view.ndim or key is ...:
            return view
        view._report(writes=False)
        return view._zeros()[()]

    def __setitem__(self, key: Index, value: object) -> None:
        value = _used(value, writes=False, convert=False)
        if not gives_view(key):
            self._report(key, writes=True)
            return
        view, shape = super().__getitem__(key), np.shape(value)
        view._report(writes=True)
        if not self.dtype.names and math.prod(broadcast_shapes(shape, view.shape)) != view.size:
            raise ValueError(f"could not broadcast an array of shape {shape} into {view.shape}")

    def fill(self, value: object) -> None:
        self._report(writes=True)

    def astype(self, dtype: DTypeLike, order: str = "K", **options: object) -> Self:
        self._report(writes=False)
        return type(self)(self.shape, dtype, self._order(order))

    def copy(self, order: str = "C") -> Self:
        return self.astype(self.dtype, order)

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy("K")

    def ravel(self, order: str = "C") -> Self:
        return self.reshape(-1, order=self._order(order))

    def swapaxes(self, first: int, second: int) -> Self:
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.transpose(axes)

    def __getattr__(self, name: str) -> Any:
        """NumPy's other methods, such as `sum`, work on zeros."""
        if name.startswith("_") or name == "ctypes" or not hasattr(np.ndarray, name):
            raise AttributeError(f"An array from a dry run has no attribute {name!r}.")
        if not callable(getattr(np.ndarray, name)):
            return getattr(np.asarray(self), name)
        return getattr(_used(self, writes=name in ("sort", "partition", "put")), name)

    def __bool__(self) -> bool:
        return bool(self._zeros())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> object:
        (out, *more) = kwargs.get("out", (None,) * ufunc.nout)
        if method != "__call__" or ufunc.signature or more or isinstance(out, np.ndarray):
            return _call(getattr(ufunc, method), inputs, kwargs, writes_first=method == "at")
        inputs = _used(inputs, writes=False, convert=False)
        if out is not None:
            out.fill(0)
            return out
        empties = [np.empty(0, x.dtype) if isinstance(x, HostArray) else x for x in inputs]
        dtype = ufunc(*[x if np.isscalar(x) else np.ravel(x)[:0] for x in empties], **kwargs).dtype
        return type(self)(broadcast_shapes(*map(np.shape, inputs)), dtype, order_of(self))

    def __array_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> object:
        name = func.__name__
        if name in _LAYOUT_FUNCTIONS:
            return inspect.unwrap(func)(*args, **kwargs)
        if name in ("empty_like", "zeros_like") and args[1:] == () and kwargs.keys() <= {"dtype"}:
            return type(self)(self.shape, kwargs.get("dtype") or self.dtype, order_of(self))
        if name == "copyto" and args[0] is self and len(args) > 1:
            return self.__setitem__(..., args[1])
        if name.endswith(("shares_memory", "share_memory")):
            lows, highs = zip(*map(bounds_of, args[:2]), strict=True)
            return max(lows) < min(highs)
        if name in TOUCH_NO_ITEM:
            return func(
                *[np.asarray(x) if isinstance(x, type(self)) else x for x in args], **kwargs
            )
        return _call(func, args, kwargs, writes_first=name in WRITE_FIRST_ARGUMENT)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """Real zeros, for code that needs memory. A copy to or from them counts as one of this."""
        try:
            zeros = np.zeros(self.shape, self.dtype, order_of(self))
        except (MemoryError, ValueError):
            raise OutOfMemoryError(
                f"This array is from a dry run and has no storage, and there is no room to make it "
                f"a NumPy array of {format_size(self.nbytes)}. Slice it first."
            ) from None
        if self.guard and self.flags.forc:
            self.guard.add_alias(self, zeros)
        return np.asarray(zeros, dtype)

    def __buffer__(self, flags: int) -> memoryview:
        if self.guard:
            report_buffer_request(self.guard, self, flags)
        return self.__array__().data

    def _zeros(self) -> np.ndarray:
        """One zero, repeated to this shape."""
        return np.ndarray(self.shape, self.dtype, np.zeros(1, self.dtype), 0, (0,) * self.ndim)

    def _order(self, order: str) -> Order:
        return "C" if order == "C" else "F" if order == "F" else order_of(self)

    def _report(self, key: Index = ..., *, writes: bool) -> None:
        if self.guard:
            self.guard.host_uses(self, key, writes=writes)


def _used(value: Any, *, writes: bool, convert: bool = True) -> Any:
    """`value` with its pinned arrays reported and, with `convert`, zeros for its unbacked ones."""
    if type(value) in (list, tuple):
        return type(value)(_used(item, writes=writes, convert=convert) for item in value)
    if not isinstance(value, UnbackedHostArray):
        return report_use(value, writes=writes)
    value._report(writes=writes)
    return value._zeros() if convert else value


def _call(
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: dict[str, object],
    *,
    writes_first: bool,
) -> object:
    positional = [_used(arg, writes=writes_first and not i) for i, arg in enumerate(args)]
    named = {name: _used(value, writes=name == "out") for name, value in kwargs.items()}
    return function(*positional, **named)
