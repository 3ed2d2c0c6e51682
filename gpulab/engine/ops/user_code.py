"""What the ops that run the caller's own code share."""

import functools
import inspect
import io
from types import FunctionType
from typing import Any, cast

from gpulab.engine.layout import Layout
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.simt import Kernel

MAX_FRAME = 2**40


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
