"""`Kernel`: a Python function that `cuda.jit` has decorated."""

import builtins
import contextlib
import dis
from collections.abc import Callable, Hashable, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gpulab.errors import KernelError
from gpulab.simt.numba.signatures import Signature, parse_signature
from gpulab.simt.numba.source import FunctionSource, decompiled_source, find_source
from gpulab.simt.runtime.program import Program


class Kernel:
    """A kernel or device function, with its source as it was when it was decorated."""

    def __init__(
        self,
        function: Callable[..., object],
        *,
        device: bool = False,
        signature: object = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if _is_decorated(function):
            function = vars(function)["py_func"]
        if not isinstance(function, FunctionType):
            raise KernelError(
                f"A kernel must be a Python function, and this is a {type(function).__name__}. "
                "Put @cuda.jit directly above a def."
            )
        self.py_func = function
        self.device = device
        self.signature = signature
        given = (
            [] if signature is None else signature if isinstance(signature, list) else [signature]
        )
        self.declared: list[Signature] = list(map(parse_signature, given))
        self.options = dict(options or {})
        self.name = function.__name__
        self.programs: dict[Hashable, Program] = {}
        """What the interpreter has compiled it to, by the types of the parameters."""
        self.resolved: dict[Hashable, Program] = {}
        """Which of those a launch gets, by the types and layouts of its arguments."""
        self.frozen: dict[str, object] = {}
        """Its globals as they were at decoration, which is when Numba compiles a signature."""
        if self.declared:
            self.frozen = {
                name: value.copy() if isinstance(value, np.ndarray) else value
                for name, value in self.outer_values()
            }
        self._source = find_source(function)
        self._device_arrays: tuple[object, ...] = ()

    @staticmethod
    def of(function: Any) -> "Kernel":
        """`function` itself if it is a Kernel, or the Kernel for one that Numba has decorated."""
        if isinstance(function, Kernel):
            return function
        if not _is_decorated(function):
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
            self._source = decompiled_source(self.py_func)
        return self._source

    def outer_value(self, name: str) -> object:
        """What a global, a built-in or a closure variable holds. Raises `KeyError` if unset."""
        function = self.py_func
        if name in self.frozen:
            return self.frozen[name]
        if name in function.__code__.co_freevars and function.__closure__:
            with contextlib.suppress(ValueError):
                return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        elif name in function.__globals__:
            return function.__globals__[name]
        # While its decorator runs, a function that calls itself has no name yet.
        return self if name == self.name else vars(builtins)[name]

    def outer_values(self) -> Iterator[tuple[str, object]]:
        """Each name that the function may take from outside itself, with its value."""
        code = self.py_func.__code__
        for name in dict.fromkeys([*code.co_freevars, *_globals_in(code)]):
            with contextlib.suppress(KeyError):
                yield name, self.outer_value(name)

    @property
    def device_arrays(self) -> tuple[object, ...]:
        """The device arrays among the globals of a kernel and of the functions that it calls.

        A launch on the virtual GPU passes them after the kernel's own arguments.
        """
        if not self.programs:
            kernels, found = [self], {}
            for kernel in kernels:
                for _, value in kernel.outer_values():
                    if is_device_array(value):
                        found[id(value)] = value
                    elif _is_decorated(value) and Kernel.of(value) not in kernels:
                        kernels.append(Kernel.of(value))
            self._device_arrays = tuple(found.values())
        return self._device_arrays

    def __repr__(self) -> str:
        return f"<{'device function' if self.device else 'kernel'} {self.name}>"


def _globals_in(code: CodeType) -> Iterator[str]:
    """The globals that `code` reads, with those of the functions inside it."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_in(constant)


def is_device_array(value: object) -> bool:
    # The interface is often a property, and reading it may wait for a stream.
    return "__cuda_array_interface__" in dir(value) and not isinstance(value, type)


def _is_decorated(function: object) -> bool:
    return isinstance(getattr(function, "__dict__", {}).get("py_func"), FunctionType)


_WRAPPED: WeakKeyDictionary[Any, Kernel] = WeakKeyDictionary()
