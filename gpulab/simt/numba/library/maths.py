"""`math`, `cmath`, and the few NumPy functions that Numba compiles for a GPU."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from gpulab.simt.numba.compiler.operators import flag_widening
from gpulab.simt.numba.compiler.scope import Builder, Code, Scope, apply, static
from gpulab.simt.numba.compiler.types import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT32,
    Static,
    TupleType,
    named_dtype,
)
from gpulab.simt.numba.values import Value

_Function = Callable[..., Value]


def _special(name: str) -> _Function:
    def function(value: Value) -> Value:
        import scipy.special

        return getattr(scipy.special, name)(value).astype(value.dtype)

    return function


def _remainder(x: Value, y: Value) -> Value:
    return (x - np.rint(x.astype(FLOAT64) / y) * y).astype(x.dtype)


_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_COMPLEX_TOO: dict[str, _Function] = {
    **{name: getattr(np, name) for name in (*_TRIGONOMETRY, "exp", "log", "log10", "sqrt")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in _TRIGONOMETRY},
}
_TESTS: dict[str, _Function] = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
_SLOW: dict[str, _Function] = {
    **_COMPLEX_TOO,
    **{name: getattr(np, name) for name in ("exp2", "expm1", "log2", "log1p")},
    **{name: _special(name) for name in ("erf", "erfc", "gamma")},
    "lgamma": _special("gammaln"),
}
_QUICK: dict[str, _Function] = {
    name: getattr(np, name) for name in ("ceil", "floor", "trunc", "fabs", "degrees", "radians")
}
_OF_TWO: dict[str, _Function] = {
    **{name: getattr(np, name) for name in ("copysign", "fmod", "hypot", "nextafter")},
    "atan2": np.arctan2,
    "pow": np.power,
    "remainder": _remainder,
}
_NUMPY = (
    *_TRIGONOMETRY,
    *(f"arc{name}" for name in _TRIGONOMETRY),
    *("arctan2", "hypot", "log", "log2", "log10", "deg2rad", "rad2deg", "degrees", "radians"),
    *("maximum", "minimum", "fmax", "fmin", "isnan", "conjugate", "divide"),
)


def _real(scope: Scope, x: Code) -> Code:
    """An integer becomes a float64."""
    kind = scope.number(x, "biuf", "A math function")
    return x if kind.kind == "f" else scope.convert(x, FLOAT64)


def _of_one(function: _Function, slow: bool, scope: Scope, x: Code, /) -> Code:
    x = _real(scope, x)
    scope.charge("special" if slow else x.type, steps=10 if slow else 1)
    return apply(function, BOOL if function in _TESTS.values() else x.type, x)


def _of_two(function: _Function, scope: Scope, x: Code, y: Code, /) -> Code:
    kinds = [scope.number(side, "biuf", "A math function") for side in (x, y)]
    kind = np.result_type(FLOAT32, *kinds) if any(k.kind == "f" for k in kinds) else FLOAT64
    if function is np.power and kinds[0].kind == "f" and kinds[1] == INT32:
        kind = np.promote_types(FLOAT32, kinds[0])
    flag_widening(scope, kind, x, y)
    scope.charge(kind if function is np.copysign else "special", steps=20)
    return apply(function, kind, scope.convert(x, kind), scope.convert(y, kind))


def _of_complex(function: _Function, scope: Scope, z: Code, /) -> Code:
    kind = COMPLEX64 if scope.number(z) in (FLOAT32, COMPLEX64) else COMPLEX128
    scope.charge("special", 3, steps=50)
    return apply(function, function(kind.type(1)).dtype, scope.convert(z, kind))


def _of_numpy(function: np.ufunc, scope: Scope, *args: Code) -> Code:
    if len(args) != function.nin:
        scope.unsupported(f"np.{function.__name__} on {len(args)} arguments", "Give it numbers.")
    kinds = [scope.number(x, what=f"np.{function.__name__}") for x in args]
    if inexact := [kind for kind in kinds if kind.kind in "fc"]:
        kinds = [np.result_type(FLOAT32, *inexact)] * len(args)
    try:
        kind = function(*(kind.type(1) for kind in kinds)).dtype
    except TypeError:
        scope.refuse(f"np.{function.__name__} does not work on {' and '.join(map(str, kinds))}.")
    if kind == np.float16:
        kind, kinds = FLOAT32, [FLOAT32] * len(args)
    flag_widening(scope, kind, *args)
    scope.charge("special", steps=10)
    return apply(function, kind, *map(scope.convert, args, kinds))


def _frexp(scope: Scope, x: Code, /) -> Code:
    x = _real(scope, x)
    return apply(np.frexp, TupleType((x.type, INT32)), x)


def _modf(scope: Scope, x: Code, /) -> Code:
    x = _real(scope, x)
    return apply(np.modf, TupleType((x.type, x.type)), x)


def _ldexp(scope: Scope, x: Code, exponent: Code, /) -> Code:
    x = _real(scope, x)
    return apply(np.ldexp, x.type, x, scope.convert(exponent, INT32))


def _limits(describe: Callable[[np.dtype], object], kinds: str, scope: Scope, dtype: Code) -> Code:
    item = named_dtype(dtype.type.value) if isinstance(dtype.type, Static) else None
    if item is None or item.kind not in kinds:
        scope.refuse(f"np.{describe.__name__} does not describe {dtype.type}.")
    return static(describe(item))


def _each(
    module: str, table: Mapping[str, _Function], build: Builder, *more: bool
) -> dict[str, Builder]:
    return {f"{module}.{name}": functools.partial(build, f, *more) for name, f in table.items()}


FUNCTIONS: dict[str, Builder] = {
    "math.frexp": _frexp,
    "math.modf": _modf,
    "math.ldexp": _ldexp,
    **_each("math", _SLOW, _of_one, True),
    **_each("math", _QUICK | _TESTS, _of_one, False),
    **_each("math", _OF_TWO, _of_two),
    **_each("cmath", _COMPLEX_TOO | _TESTS | {"phase": np.angle}, _of_complex),
    **_each("numpy", {name: getattr(np, name) for name in _NUMPY}, _of_numpy),
    "cuda.cbrt": functools.partial(_of_one, np.cbrt, True),
    "numpy.finfo": functools.partial(_limits, np.finfo, "f"),
    "numpy.iinfo": functools.partial(_limits, np.iinfo, "iu"),
}
