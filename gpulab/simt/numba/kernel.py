"""`Kernel`: a Python function that `cuda.jit` has decorated."""

from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from gpulab.errors import KernelError
from gpulab.simt.numba.source import FunctionSource, find_source
from gpulab.simt.runtime.program import Program


class Kernel:
    """A kernel or device function, with its source as it was when it was decorated."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        device: bool = False,
        signature: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(function, FunctionType):
            raise KernelError(
                f"A kernel must be a Python function, and this is a {type(function).__name__}. "
                "Put @cuda.jit once, directly above a def."
            )
        self.py_func = function
        self.device = device
        self.signature = signature
        self.options = dict(options or {})
        self.name = function.__name__
        self.programs: dict[Hashable, Program] = {}
        """What the interpreter has compiled it to, by the types of the arguments."""
        self._source = find_source(function)

    @staticmethod
    def of(function: Any) -> "Kernel":
        """`function` itself if it is a Kernel, or the Kernel for one that Numba has decorated."""
        if isinstance(function, Kernel):
            return function
        if not isinstance(getattr(function, "py_func", None), FunctionType):
            name = getattr(function, "__name__", type(function).__name__)
            raise KernelError(f"{name} is not a kernel. Put @cuda.jit above its def.")
        if function not in _WRAPPED:
            options = dict(getattr(function, "targetoptions", {}))
            declared = not getattr(function, "_can_compile", True)
            _WRAPPED[function] = Kernel(
                function.py_func,
                device=bool(options.pop("device", False)),
                signature=list(function.nopython_signatures) if declared else None,
                options=options,
            )
        return _WRAPPED[function]

    @property
    def source(self) -> FunctionSource:
        if self._source is None:
            raise KernelError(
                f"The source of {self.name} cannot be found, or has changed since Python read it, "
                "and the virtual GPU runs kernels from their source. Define it with def in a file "
                "or a notebook cell, and run or import that again."
            )
        return self._source

    def __repr__(self) -> str:
        return f"<{'device function' if self.device else 'kernel'} {self.name}>"


_WRAPPED: WeakKeyDictionary[Any, Kernel] = WeakKeyDictionary()
