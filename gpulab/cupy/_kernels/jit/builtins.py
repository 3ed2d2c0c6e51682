"""What a translated kernel can call, and the C for each call."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from gpulab.cupy._kernels.generated import c_name
from gpulab.errors import KernelError


class CExpression(str):
    """A C++ expression. Any other value is known while translating: a number, a module, a type."""


def code_of(value: object) -> CExpression:
    """A value as C++. Python's int is an int32 if it fits, and its float is a float32."""
    if isinstance(value, CExpression):
        return value
    if isinstance(value, tuple):
        return CExpression(f"py::tuple({', '.join(map(code_of, value))})")
    number = typed(value)
    if number.dtype.kind in "biu":
        return CExpression(f"(({c_name(number.dtype)}){int(number) % 2**64}ull)")
    parts = (number.real, number.imag) if number.dtype.kind == "c" else (number,)
    bits = (f"__longlong_as_double({np.float64(part).view(np.uint64)}ull)" for part in parts)
    return CExpression(f"{c_name(number.dtype)}({', '.join(bits)})")


def typed(value: object) -> np.generic:
    if isinstance(value, np.number | np.bool_):
        return value
    if isinstance(value, bool):
        return np.bool_(value)
    if isinstance(value, int):
        return np.int32(value) if -(2**31) <= value < 2**31 else np.int64(value)
    if isinstance(value, float | complex):
        return np.float32(value) if isinstance(value, float) else np.complex64(value)
    raise TypeError(f"A kernel cannot use a {type(value).__name__} as a number. Pass an array.")


def call(function: str, *args: object) -> CExpression:
    return CExpression(f"{function}({', '.join(map(code_of, args))})")


@dataclass(frozen=True)
class Builtin:
    """A name of `cupyx.jit`, which has a meaning only inside a kernel."""

    name: str

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise KernelError(
            f"jit.{self.name} has a meaning only inside a kernel. Put @jit.rawkernel() on the "
            "function that uses it."
        )


def _position(pattern: str) -> Callable[[int], object]:
    def position(ndim: int) -> object:
        if ndim not in (1, 2, 3):
            raise ValueError("A grid has 1, 2 or 3 dimensions. Give one of those numbers.")
        along = tuple(CExpression(f"({pattern.format(axis)})") for axis in "xyz"[:ndim])
        return code_of(along) if ndim > 1 else along[0]

    return position


def _atomic(name: str) -> Callable[..., CExpression]:
    return lambda array, index, *values: call(f"py::{name}", call("py::at", array, index), *values)


def _shuffle(name: str) -> Callable[..., CExpression]:
    return lambda mask, var, val_id, width=32: call(f"__{name}", mask, var, val_id, width)


_ATOMICS = "add", "sub", "exch", "min", "max", "inc", "dec", "cas", "and", "or", "xor"
_SHUFFLES = "shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync"
VARIABLES = {name: CExpression(name) for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")}
VARIABLES["warpsize"] = CExpression("warpSize")
FUNCTIONS: dict[str, Callable[..., object]] = {
    "grid": _position("blockIdx.{0} * blockDim.{0} + threadIdx.{0}"),
    "gridsize": _position("blockDim.{0} * gridDim.{0}"),
    "laneid": lambda: call("py::laneid"),
    "syncthreads": lambda: call("__syncthreads"),
    "syncwarp": lambda mask=0xFFFFFFFF: call("__syncwarp", mask),
    **{f"atomic_{verb}": _atomic(f"atomic_{verb}") for verb in _ATOMICS},
    **{name: _shuffle(name) for name in _SHUFFLES},
}
BUILTINS = {name: Builtin(name) for name in (*VARIABLES, *FUNCTIONS, "range", "shared_memory")}

_UFUNCS = """
    add subtract multiply true_divide floor_divide remainder power negative absolute square sign
    left_shift right_shift bitwise_and bitwise_or bitwise_xor invert minimum maximum fmin fmax equal
    not_equal less less_equal greater greater_equal isnan isinf isfinite sin cos tan sinh cosh tanh
    arcsin arccos arctan arctan2 hypot exp exp2 expm1 log log2 log10 log1p sqrt cbrt floor ceil
    trunc rint fabs
"""
UFUNCS = frozenset(_UFUNCS.split())
"""Those that `jit.cuh` defines."""


def builtin_name(value: object) -> str | None:
    """The name of `value` in our `cupyx.jit`, or in the real one."""
    if isinstance(value, Builtin):
        return value.name
    real = vars(sys.modules["cupyx.jit"]) if "cupyx.jit" in sys.modules else {}
    return next((name for name in BUILTINS if real.get(name, real) is value), None)
