"""Python's built-in functions, and the methods of arrays and numbers."""

import ast
import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpulab.simt.numba import views
from gpulab.simt.numba.compiler import device_functions, operators
from gpulab.simt.numba.compiler.constants import constant, pack
from gpulab.simt.numba.compiler.functions import call_helper
from gpulab.simt.numba.compiler.scope import Builder, Code, Scope, apply, static
from gpulab.simt.numba.compiler.subscripts import about, index, on_view, tuple_items
from gpulab.simt.numba.compiler.types import (
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    ArrayType,
    TupleType,
    arithmetic_type,
)
from gpulab.simt.numba.library.spaces import item_type
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.memory import granule
from gpulab.simt.runtime.sites import Site


def _int(scope: Scope, x: Code, /) -> Code:
    return x if scope.number(x, "biuf", "int").kind in "iu" else scope.convert(x, INT64)


def _float(scope: Scope, x: Code, /) -> Code:
    """As in Numba, a float32 stays one."""
    if getattr(x.type, "value", None) in ("inf", "-inf", "nan"):
        return constant(scope, float(x.type.value))
    return x if scope.number(x, "iuf", "float").kind == "f" else scope.convert(x, FLOAT64)


def _bool(scope: Scope, x: Code, /) -> Code:
    return scope.truth(x)


def _complex(scope: Scope, real: Code, imag: Code | None = None, /) -> Code:
    narrow = all(part.type in (FLOAT32, COMPLEX64) for part in (real, imag) if part)
    kind = COMPLEX64 if narrow else COMPLEX128
    if imag is None:
        return scope.convert(real, kind)

    def join(x: Value, y: Value) -> Value:
        z = np.empty(np.broadcast_shapes(x.shape, y.shape), kind)
        z.real, z.imag = x, y
        return z[()]

    for part in (real, imag):
        scope.number(part, "biuf", "complex")
    scope.charge(kind, 0, steps=5)
    return apply(join, kind, real, imag)


def _abs(scope: Scope, x: Code, /) -> Code:
    kind = scope.number(x, what="abs")
    scope.charge("special" if kind.kind == "c" else kind, steps=10 if kind.kind == "c" else 1)
    return apply(abs, kind.type(0).real.dtype, x)


def _round(scope: Scope, x: Code, digits: Code | None = None, /) -> Code:
    kind = scope.number(x, "biuf", "round")
    if digits is None:
        return scope.convert(apply(np.rint, kind, x) if kind.kind == "f" else x, INT64)
    scope.charge("special", steps=10)

    def to_digits(value: Value, count: Value) -> Value:
        scale = np.float64(10) ** count
        return (np.rint(value * scale) / scale).astype(kind)

    return apply(to_digits, kind, x, index(scope, digits))


def _pow(scope: Scope, base: Code, exponent: Code, /) -> Code:
    return operators.binary(scope, ast.Pow, base, exponent)


def _divmod(scope: Scope, x: Code, y: Code, /) -> Code:
    (keep_x, x), (keep_y, y) = scope.once(x), scope.once(y)
    quotient = operators.binary(scope, ast.FloorDiv, keep_x, keep_y)
    return pack([quotient, operators.binary(scope, ast.Mod, x, y)])


def _len(scope: Scope, x: Code, /) -> Code:
    if isinstance(x.type, TupleType):
        return constant(scope, np.int64(len(x.type.items)))
    return about(_array(scope, x, "len"), lambda view: view.shape[0], INT64)


def _array(scope: Scope, x: Code, name: str) -> Code:
    if not isinstance(x.type, ArrayType) or not x.type.ndim:
        scope.refuse(f"{name} needs an array, but is given {x.type}.")
    return x


def _extreme(
    builtin: Callable[..., object], function: np.ufunc, scope: Scope, first: Code, *more: Code
) -> Code:
    if not more and not isinstance(first.type, TupleType):
        array = _array(scope, first, builtin.__name__)
        return call_helper(scope, device_functions.extreme, array, static(builtin))
    values = [first, *more] if more else tuple_items(scope, first)
    if not values:
        scope.refuse(f"{builtin.__name__} needs at least one value.")
    kind = np.result_type(*(scope.number(value, "biuf", builtin.__name__) for value in values))
    operators.flag_widening(scope, kind, *values)
    scope.charge(kind, len(values) - 1, steps=2 * len(values))
    converted = (scope.convert(value, kind) for value in values)
    return apply(lambda *each: functools.reduce(function, each), kind, *converted)


def _sum(scope: Scope, values: Code, start: Code | None = None, /) -> Code:
    start = start or constant(scope, 0)
    if isinstance(values.type, TupleType):
        add = functools.partial(operators.binary, scope, ast.Add)
        return functools.reduce(add, tuple_items(scope, values), start)
    return call_helper(scope, device_functions.total, _array(scope, values, "sum"), start)


def _array_sum(scope: Scope, array: Code, /) -> Code:
    item = _array(scope, array, "sum").type.item
    if item.names:
        scope.refuse("Records cannot be summed. Sum one field.")
    return _sum(scope, array, constant(scope, arithmetic_type(item, item).type(0)))


def _fill(scope: Scope, array: Code, value: Code, /) -> Code:
    return call_helper(scope, device_functions.fill, _array(scope, array, "fill"), value)


def _conjugate(scope: Scope, z: Code, /) -> Code:
    return apply(np.conjugate, scope.number(z, "iufc", "conjugate"), z)


def _method_site(scope: Scope, *operands: Code) -> Site:
    owner = next(part for part in ast.walk(scope.node) if isinstance(part, ast.Attribute))
    return scope.site(*operands, text=ast.unparse(owner.value))


def _reshape(scope: Scope, array: Code, first: Code, *more: Code) -> Code:
    sizes = tuple_items(scope, first) if isinstance(first.type, TupleType) else [first, *more]
    shape = pack([scope.convert(index(scope, size), INT64) for size in sizes])
    result = replace(_array(scope, array, "reshape").type, ndim=len(sizes))
    return on_view(_method_site(scope, array, shape), views.reshape, result, array, shape)


def _view(scope: Scope, x: Code, dtype: Code, /) -> Code:
    item = item_type(scope, dtype)
    if isinstance(x.type, np.dtype):
        if x.type.itemsize != item.itemsize:
            scope.refuse(f"A {x.type} cannot be viewed as {item}, which has another size.")
        return apply(lambda value: value.view(item), item, x)
    result = replace(_array(scope, x, "view").type, item=item)
    scope.info.finest_view = math.gcd(scope.info.finest_view, granule(item))
    action = functools.partial(views.reinterpret, item=item)
    return on_view(_method_site(scope, x), action, result, x)


FUNCTIONS: dict[str, Builder] = {
    "builtins.int": _int,
    "builtins.float": _float,
    "builtins.bool": _bool,
    "builtins.complex": _complex,
    "builtins.abs": _abs,
    "builtins.round": _round,
    "builtins.pow": _pow,
    "builtins.divmod": _divmod,
    "builtins.len": _len,
    "builtins.sum": _sum,
    "method.sum": _array_sum,
    "numpy.sum": _array_sum,
    "method.fill": _fill,
    "method.conjugate": _conjugate,
    "method.reshape": _reshape,
    "method.view": _view,
    "builtins.min": functools.partial(_extreme, min, np.fmin),
    "builtins.max": functools.partial(_extreme, max, np.fmax),
}
