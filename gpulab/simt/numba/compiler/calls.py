"""Calls: to the library, to a type as a cast, or to a device function."""

import ast
import inspect
from types import FunctionType
from typing import NoReturn

import numpy as np

from gpulab.simt.numba.compiler import functions
from gpulab.simt.numba.compiler.scope import Code, ExpressionRules, Scope
from gpulab.simt.numba.compiler.subscripts import part_of, tuple_items, value_of
from gpulab.simt.numba.compiler.types import Static, TupleType, named_dtype
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.names import KernelName

_CURES = {
    "range": "It works only after `for ... in`.",
    "enumerate": "It works only after `for ... in`.",
    "zip": "It works only after `for ... in`.",
    "reversed": "Count down with range(n - 1, -1, -1).",
}


def _call(node: ast.Call, scope: Scope) -> Code:
    if isinstance(node.func, ast.Attribute):
        owner = scope.expression(node.func.value)
        if not isinstance(owner.type, Static):
            name = f"method.{node.func.attr}"
            if name not in scope.info.language.functions:
                scope.unsupported(f"the method {node.func.attr} of {owner.type}")
            args, keywords = _arguments(scope, node)
            return _library_call(scope, name, [owner, *args], keywords)
        callee = value_of(scope, part_of(scope, owner, node.func))
    else:
        callee = scope.expression(node.func)
    if not isinstance(callee.type, Static):
        scope.refuse(f"{ast.unparse(node.func)} is {callee.type}, which cannot be called.")
    return _static_call(scope, node, callee.type.value)


def _static_call(scope: Scope, node: ast.Call, function: object) -> Code:
    if (name := _library_name(function)) in scope.info.language.functions:
        return _library_call(scope, name, *_arguments(scope, node))
    if (target := named_dtype(function)) is not None:
        args, keywords = _arguments(scope, node)
        if len(args) != 1 or keywords:
            scope.refuse(f"{target} takes one number.")
        return scope.convert(args[0], target)
    if not isinstance(getattr(function, "py_func", None), FunctionType):
        _refuse(scope, ast.unparse(node.func), function)
    return functions.call(scope, Kernel.of(function), *_arguments(scope, node))


def _refuse(scope: Scope, text: str, function: object) -> NoReturn:
    if _library_name(function).startswith("numpy."):
        cure = "Use the math module for numbers, and cuda.local.array for scratch space."
        scope.unsupported(text, cure)
    if isinstance(function, FunctionType):
        scope.refuse(f"{text} is a plain Python function. Put @cuda.jit(device=True) above it.")
    scope.unsupported(text, _CURES.get(text, ""))


def _library_name(function: object) -> str:
    if isinstance(function, KernelName):
        return f"cuda.{function.numba_name}"
    module = "numpy" if isinstance(function, np.ufunc) else getattr(function, "__module__", "")
    return f"{module}.{getattr(function, '__name__', '')}"


def _arguments(scope: Scope, node: ast.Call) -> tuple[list[Code], dict[str, Code]]:
    args = []
    for argument in node.args:
        if not isinstance(argument, ast.Starred):
            args.append(scope.expression(argument))
        elif isinstance((items := scope.expression(argument.value)).type, TupleType):
            args += tuple_items(scope, items)
        else:
            scope.unsupported(f"* on {items.type}")
    return args, {word.arg or "**": scope.expression(word.value) for word in node.keywords}


def _library_call(scope: Scope, name: str, args: list[Code], keywords: dict[str, Code]) -> Code:
    try:
        inspect.signature(scope.info.language.functions[name]).bind(scope, *args, **keywords)
    except TypeError as error:
        shown = name.removeprefix("builtins.").removeprefix("method.")
        scope.refuse(f"In a kernel, {shown} cannot be called in this way: {error}.")
    return scope.info.language.functions[name](scope, *args, **keywords)


EXPRESSIONS: ExpressionRules = {
    ast.Call: _call,
}
