"""Python functions as one kernel: `fuse` and `vectorize`."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from gpulab.cupy._core import allocator, kinds
from gpulab.cupy._core.array import SCRATCH, captured, mirrored, ndarray
from gpulab.cupy._core.calls import capturing, compute, log, require_device
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.kinds import Call
from gpulab.cupy._core.nested import map_leaves
from gpulab.devices.virtual import VirtualArray

_FUSIBLE = {"elementwise", "copy", "fill", "memset", "reduction", "gather"}


class Fusion:
    """A function of arrays that runs as one kernel, and keeps its temporaries in registers."""

    def __init__(self, func: Callable[..., Any], name: str | None = None) -> None:
        functools.update_wrapper(self, func)
        self.func, self.name = func, name or func.__name__

    def __repr__(self) -> str:
        return f"<Fusion '{self.name}'>"

    def __call__(self, *args: object) -> Any:
        args = tuple(map(mirrored, args))
        if captured.get() is not None or not any(isinstance(arg, ndarray) for arg in args):
            return self.func(*args)
        require_device(*args)
        with capturing() as calls:
            result = self.func(*args)
        for call in calls:
            self._check(call)
        results: list[VirtualArray] = []
        map_leaves(functools.partial(_keep, results), result)
        reads = _distinct([raw for call in calls for raw in call.reads])
        writes = _distinct([raw for call in calls for raw in call.writes]) + tuple(results)
        reductions = [call for call in calls if call.kind.name == "reduction"]
        kind = kinds.REDUCTION if reductions else kinds.ELEMENTWISE
        details = {
            **(reductions[0].details if reductions else {}),
            "ops": len(calls),
            "fused": True,
        }
        log(Call(self.name, kind, reads, writes, details))
        return result

    def clear_cache(self) -> None:
        """The virtual GPU compiles nothing, so it keeps nothing."""

    def _check(self, call: Call) -> None:
        if call.kind.waits or call.kind.name not in _FUSIBLE:
            raise TypeError(
                f"{self.name} cannot be fused, as it uses {call.name.removeprefix('cupy_')}. One "
                "kernel can do elementwise functions and reductions alone: use cp.where in place "
                "of `if`, and move other calls outside."
            )


def fuse(func: Any = None, *, kernel_name: str | None = None) -> Any:
    """A decorator that makes a function of arrays one kernel."""
    if callable(func):
        return Fusion(func, kernel_name)
    return functools.partial(Fusion, name=kernel_name or func)


def _keep(results: list[VirtualArray], value: object) -> None:
    """Take from the pool the memory of a result that the kernel made."""
    if isinstance(value, ndarray) and value._raw.allocation.description == SCRATCH:
        device, raw = virtual_gpu(), value._raw
        value._raw = VirtualArray(device, allocator.reserve(raw.nbytes), raw.items)
        results.append(value._raw)


def _distinct(arrays: list[VirtualArray]) -> tuple[VirtualArray, ...]:
    return tuple({raw.region.key: raw for raw in arrays}.values())


class vectorize:
    """A function of numbers, applied to each item in one kernel."""

    def __init__(self, pyfunc: FunctionType, otypes: Any = None, doc: str | None = None) -> None:
        self.pyfunc, self.otypes, self.__doc__ = pyfunc, otypes, doc or pyfunc.__doc__

    def __call__(self, *args: object) -> Any:
        require_device(*args)
        f, front = self.pyfunc, sys.modules["gpulab.cupy"]
        # Inside a kernel, CuPy's functions take and give numbers, as NumPy's do.
        names = {name: np if value is front else value for name, value in f.__globals__.items()}
        of_numbers = FunctionType(f.__code__, names, f.__name__, f.__defaults__, f.__closure__)

        def each(*arrays: np.ndarray) -> np.ndarray:
            items = np.broadcast(*arrays)
            otype = self.otypes[0] if self.otypes else None
            return np.array([of_numbers(*item) for item in items], otype).reshape(items.shape)

        details = {"calls": max(getattr(arg, "size", 1) for arg in args)}
        return compute("cupy_vectorize", kinds.ELEMENTWISE, each, args, details=details)
