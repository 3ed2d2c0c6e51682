"""Arithmetic and comparison, with Numba's result types and a GPU's instruction counts."""

import ast
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.simt.numba.compiler.scope import Code, Scope, apply
from gpulab.simt.numba.compiler.types import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Static,
    arithmetic_type,
    is_number,
)
from gpulab.simt.numba.values import Value, where
from gpulab.simt.runtime.flags import Flag

BINARY: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any], str]] = {
    ast.Add: ("+", operator.add, "biufc"),
    ast.Sub: ("-", operator.sub, "biufc"),
    ast.Mult: ("*", operator.mul, "biufc"),
    ast.Div: ("/", operator.truediv, "biufc"),
    ast.FloorDiv: ("//", operator.floordiv, "biuf"),
    ast.Mod: ("%", operator.mod, "biuf"),
    ast.Pow: ("**", operator.pow, "biufc"),
    ast.LShift: ("<<", operator.lshift, "biu"),
    ast.RShift: (">>", operator.rshift, "biu"),
    ast.BitAnd: ("&", operator.and_, "biu"),
    ast.BitOr: ("|", operator.or_, "biu"),
    ast.BitXor: ("^", operator.xor, "biu"),
}
UNARY: dict[type[ast.AST], Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}
_COMPARISONS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
}
_INTEGER_DIVISION_OPS = 20
"""A GPU has no instruction for it, unless the divisor is known and a multiplication will do."""


def binary(scope: Scope, op: type[ast.AST], left: Code, right: Code) -> Code:
    if op not in BINARY:
        scope.unsupported("the operator @", "Write the loop over the items.")
    symbol, function, kinds = BINARY[op]
    result = _result_type(symbol, *(scope.number(side, kinds, symbol) for side in (left, right)))
    flag_widening(scope, result, left, right)
    if symbol == "**":
        return _power(scope, left, right, result)
    _charge(scope, symbol, result, left, right)
    code = apply(function, result, scope.convert(left, result), scope.convert(right, result))
    return replace(code, product=symbol == "*")


def _result_type(symbol: str, left: np.dtype, right: np.dtype) -> np.dtype:
    if symbol in ("<<", ">>"):
        return UINT64 if left.kind == "u" else INT64
    if symbol in ("&", "|", "^") and left == right == BOOL:
        return BOOL
    if symbol == "**" and left.kind == "f" and right.kind in "iu":
        return np.promote_types(left, FLOAT32)
    result = arithmetic_type(left, right)
    return FLOAT64 if symbol == "/" and result.kind in "iu" else result


def _charge(scope: Scope, symbol: str, result: np.dtype, left: Code, right: Code) -> None:
    if symbol in ("/", "//", "%"):
        if result.kind in "iu":
            scope.charge(result, 3 if right.constant else _INTEGER_DIVISION_OPS, steps=4)
        else:
            scope.charge("special", steps=2 if symbol == "/" else 20)
    elif symbol in ("+", "-") and any(s.product and s.type == result for s in (left, right)):
        scope.charge(result, 0)
    else:
        scope.charge(result, 1 if result.kind != "c" else 4 if symbol == "*" else 2)


def _power(scope: Scope, base: Code, exponent: Code, result: np.dtype) -> Code:
    base = scope.convert(base, result)
    if isinstance(exponent.constant, int) and 1 <= exponent.constant <= 4:
        more = exponent.constant - 1
        scope.charge(result, more, steps=more)

        def multiply_out(value: Value) -> Value:
            product = value
            for _ in range(more):
                product = product * value
            return product

        return replace(apply(multiply_out, result, base), product=more > 0)
    scope.charge("special", 2, steps=20)
    function = _integer_power if result.kind in "iu" else np.power
    return apply(function, result, base, scope.convert(exponent, result))


def _integer_power(base: Value, exponent: Value) -> Value:
    power = np.power(base, abs(exponent))
    return where((exponent < 0) & (abs(base) != 1), power.dtype.type(0), power)


def flag_widening(scope: Scope, result: np.dtype, *operands: Code) -> None:
    """Note arithmetic on a float32 that its other operand has made float64."""
    narrow = [code for code in operands if code.type in (FLOAT32, COMPLEX64)]
    if narrow and result.char in "dD":
        cause = next(code for code in operands if code not in narrow)
        what = f"a value of type {cause.type},"
        if cause.constant is not None:
            what = f"{cause.constant}, whose type is {cause.type},"
        message = (
            f"A {narrow[0].type} meets {what} so the arithmetic is done in {result}, which "
            "most GPUs are far slower at. Convert the other value with float32(...), or pass it "
            "as np.float32(...)."
        )
        scope.info.float64_flags.setdefault(scope.line, Flag("float64", scope.line, message))


def unary(scope: Scope, op: type[ast.AST], operand: Code) -> Code:
    if op is ast.Not:
        test = scope.truth(operand)
        if test.constant is not None:
            return known(not test.constant)
        return apply(operator.invert, BOOL, test)
    kind = scope.number(operand, "biu" if op is ast.Invert else "biufc")
    result = BOOL if op is ast.Invert and kind == BOOL else arithmetic_type(kind, kind)
    scope.charge(result, 1 if result.kind in "iu" else 0)
    if kind == BOOL:
        operand = scope.convert(operand, result)
    # Numba widens afterwards, so that an unsigned number wraps in its own width.
    return scope.convert(apply(UNARY[op], operand.type, operand), result)


def compare(scope: Scope, op: type[ast.AST], left: Code, right: Code) -> Code:
    function = _COMPARISONS[op]
    ordering = function not in (operator.eq, operator.ne)
    if not ordering and (isinstance(left.type, Static) or isinstance(right.type, Static)):
        both = isinstance(left.type, Static) and isinstance(right.type, Static)
        return known(function(both and left.type == right.type, True))
    for side in (left, right):
        scope.number(side, "biuf" if ordering else "biufc", "A comparison")
    if left.constant is not None and right.constant is not None:
        return known(function(left.constant, right.constant))
    scope.charge(left.type if is_number(left.type, "fc") else right.type)
    return apply(function, BOOL, left, right)


def known(truth: Any) -> Code:
    """A test that is settled while compiling, so that the branch not taken need not compile."""
    value = np.bool_(truth)
    return Code(BOOL, lambda machine: value, constant=bool(truth))
