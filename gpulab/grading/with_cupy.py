"""Makes an answer in CuPy run on a check's virtual GPU, whatever device it was written on."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType, ModuleType
from typing import Any

from gpulab import cupy as cp
from gpulab.cupy._kernels.foreign import c_kernel
from gpulab.emulation.imports import is_in_cupy, our_module

_MODULE_SETTINGS = "code", "options", "backend", "name_expressions"


@contextmanager
def virtual_cupy(test: FunctionType) -> Iterator[None]:
    """Start in the default stream, with ours in place of whatever came from the real CuPy.

    On a machine with a GPU, `@cp.fuse`, `cp.RawKernel` or `from cupyx.scipy import ndimage` in
    an answer cell gives CuPy's own.
    """
    with cp.cuda.Stream.null, ExitStack() as swaps:
        for names in _namespaces(test) if "cupy" in sys.modules else ():
            for name, value in list(names.items()):
                if (ours := _our_copy(value)) is not None:
                    swaps.callback(names.__setitem__, name, value)
                    names[name] = ours
        yield


def _namespaces(test: FunctionType) -> list[dict[str, object]]:
    """That of the checks, and that of the answers which they can see."""
    functions = [each for each in test.__globals__.values() if isinstance(each, FunctionType)]
    own = [each for each in (test, *functions) if each.__module__ == test.__module__]
    return list({id(each.__globals__): each.__globals__ for each in own}.values())


def _our_copy(value: Any) -> object:
    if isinstance(value, ModuleType):
        return our_module(value.__name__) if is_in_cupy(value.__name__) else None
    homes = type(value).__module__, isinstance(value, FunctionType) and value.__module__
    if not any(is_in_cupy(str(home)) for home in homes):
        return None
    match type(value).__name__:
        case "Fusion":
            return cp.fuse(value.func, kernel_name=value.name)
        case "vectorize":
            return cp.vectorize(value.pyfunc, value.otypes)
        case "RawModule":
            return cp.RawModule(**{name: getattr(value, name) for name in _MODULE_SETTINGS})
        case "function" | "ufunc":  # As after `from cupy import sqrt`.
            return _our_function(value)
    return c_kernel(value)


def _our_function(theirs: object) -> object:
    """Ours of the same name, in any public module of CuPy's that has it."""
    for home in sorted(filter(is_in_cupy, sys.modules)):
        for name, each in () if "._" in home else list(vars(sys.modules[home]).items()):
            if each is theirs and (ours := getattr(our_module(home), name, None)):
                return ours
    return None
