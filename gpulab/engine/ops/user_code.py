"""What the ops that run the caller's own code share."""

import contextlib
import functools
import inspect
import io
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.simt import Kernel

MAX_FRAME = 2**40
_CUPY = "gpulab.cupy"


def frame_of(layout: Layout, frame: int | None) -> int:
    """The items that stay together: `frame`, or else a run along the axis that is stored whole."""
    if frame is None:
        whole = layout.cut_from or layout
        row = whole.shape[0 if whole.order == "F" else -1] if len(whole.shape) > 1 else 1
        return max(min(row, layout.count), 1)
    if rest := layout.count % frame:
        raise GpuLabError(
            f"{layout.count:,} items make {layout.count // frame:,} frames of {frame:,} and "
            f"{rest:,} left over. Check the frame, or leave those out with "
            f"{spell(count=layout.count - rest)}."
        )
    return frame


def takes_arguments(function: object, number: int) -> bool:
    if not callable(function):
        return False
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Many compiled functions do not say.
        return True
    try:
        signature.bind(*[None] * number)
    except TypeError:
        return False
    return True


class ChunkFunction:
    """The caller's function of a chunk, on the virtual GPU.

    One that is written for CuPy gets CuPy's arrays, as on a GPU. Any other gets NumPy's, so that
    it may call SciPy too. If CuPy refuses those, as when only a helper uses it, the function is
    called again with CuPy's.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self._function, self._as_cupy = function, _names_cupy(function)

    def __call__(self, items: np.ndarray) -> Any:
        if _CUPY not in sys.modules:
            return self._function(items)
        from gpulab.cupy._core.interop import call_on_chunk

        try:
            return call_on_chunk(self._function, items, as_cupy=self._as_cupy)
        except Exception as error:
            if self._as_cupy or not _missed_cupy(error):
                raise
        self._as_cupy = True
        return self(items)


def _names_cupy(function: object) -> bool:
    """Whether `function` is one of CuPy's, or itself refers to CuPy or to a device array."""
    values = [function]
    if isinstance(function, FunctionType):
        with contextlib.suppress(ValueError):  # a variable of its closure has no value yet
            known = inspect.getclosurevars(function)
            values += [*known.globals.values(), *known.nonlocals.values()]
    homes = (v.__name__ if isinstance(v, ModuleType) else _module_of(v) for v in values)
    return any(home.startswith(_CUPY) or home == "cupy" for home in homes)


def _module_of(value: object) -> str:
    return (value if isinstance(value, FunctionType) else type(value)).__module__ or ""


def _missed_cupy(error: Exception) -> bool:
    """Whether `error` came of giving NumPy's array to code that needs CuPy's."""
    if isinstance(error, AttributeError) and isinstance(error.obj, np.ndarray | np.generic):
        return error.name == "_raw" or hasattr(sys.modules[_CUPY].ndarray, error.name or "")
    return getattr(error, "needs_device_array", False)


def pickle_with_kernels(value: object) -> bytes:
    """A pickle that holds the code of each kernel that another process could not import.

    A kernel is pickled by name, even by cloudpickle, and no Dask worker knows a notebook's names.
    """
    from numba.cloudpickle import Pickler

    class KernelPickler(Pickler):
        def reducer_override(self, obj: object) -> object:
            if not isinstance(obj, Kernel) or _is_importable(obj):
                return super().reducer_override(obj)
            # The function follows the kernel, as its state, since it may call that kernel.
            settings = {"device": obj.device, "signature": obj.signature, "options": obj.options}
            return object.__new__, (type(obj),), (obj.py_func, settings), None, None, _restore

    KernelPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _is_importable(kernel: Kernel) -> bool:
    function = kernel.py_func
    return function.__module__ != "__main__" and "<locals>" not in function.__qualname__


def _restore(kernel: Kernel, state: tuple[FunctionType, dict[str, Any]]) -> None:
    function, settings = state
    Kernel.__init__(kernel, function, **settings)
    functools.update_wrapper(cast(FunctionType, kernel), function, updated=())
