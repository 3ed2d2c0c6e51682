"""The things that a `for` loop can run over: ranges, arrays, tuples, `enumerate` and `zip`."""

import ast
import functools
from dataclasses import dataclass, replace

import numpy as np

from gpulab.simt.numba import views
from gpulab.simt.numba.compiler import syntax
from gpulab.simt.numba.compiler.constants import constant, pack
from gpulab.simt.numba.compiler.scope import Code, Scope, apply, perform
from gpulab.simt.numba.compiler.subscripts import about, subscript, value_of
from gpulab.simt.numba.compiler.types import INT32, INT64, UINT64, ArrayType, Static, TupleType
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.machine import SimtMachine


@dataclass(frozen=True, slots=True)
class LoopRange:
    """`count` runs once, before the loop. `item` runs in each iteration."""

    count: Code
    item: Code


def iterable(scope: Scope, node: ast.expr, iteration: Code) -> LoopRange:
    """Compile what follows `in`. `iteration` gives the number of the iteration, from 0."""
    if isinstance(node, ast.Call):
        function = scope.expression(node.func).type if isinstance(node.func, ast.Name) else None
        arguments = [*node.args, *(word.value for word in node.keywords if word.arg == "start")]
        if function == Static(range) and 1 <= len(node.args) <= 3 and not node.keywords:
            return _range(scope, [scope.expression(part) for part in node.args], iteration)
        if function == Static(enumerate) and 1 <= len(arguments) <= 2:
            return _enumerate(scope, arguments, iteration)
        if function == Static(zip) and node.args:
            parts = [iterable(scope, part, iteration) for part in node.args]
            counts = (part.count for part in parts)
            count = apply(lambda *all: functools.reduce(np.minimum, all), INT64, *counts)
            return LoopRange(count, pack([part.item for part in parts]))
    whole = scope.expression(syntax.as_tuple(node))
    keep, kept = scope.once(whole)
    if isinstance(whole.type, TupleType):
        count = apply(lambda items: np.int64(len(items)), INT64, keep)
        count = replace(count, constant=len(whole.type.items))
    elif isinstance(whole.type, ArrayType) and whole.type.ndim:
        count = about(keep, lambda view: view.shape[0], INT64)
    else:
        scope.refuse(f"A for loop cannot run over {whole.type}. Use range, an array or a tuple.")
    return LoopRange(count, value_of(scope, subscript(scope, kept, [iteration], ast.unparse(node))))


def _range(scope: Scope, bounds: list[Code], iteration: Code) -> LoopRange:
    kinds = [scope.number(bound, "biuf", "range") for bound in bounds]
    result: np.dtype = INT32 if all(np.can_cast(kind, INT32) for kind in kinds) else INT64
    if all(kind.kind == "u" and kind.itemsize >= 4 for kind in kinds):
        result = UINT64
    if len(bounds) == 1:
        bounds = [constant(scope, 0), *bounds]
    start, stop, step = (scope.convert(b, INT64) for b in [*bounds, constant(scope, 1)][:3])
    (keep_start, start), (keep_step, step) = scope.once(start), scope.once(step)
    site = scope.site(step)

    def length(machine: SimtMachine, first: Value, last: Value, stride: Value) -> Value:
        machine.require(site, stride != 0, "loops over a range with a step of 0.")
        return views.range_length(first, last, stride)

    item = iteration
    if (start.constant, step.constant) != (0, 1):
        item = apply(lambda first, stride, n: first + stride * n, INT64, start, step, iteration)
    count = perform(length, INT64, keep_start, stop, keep_step)
    if step.constant and start.constant is not None and stop.constant is not None:
        count = replace(count, constant=len(range(start.constant, stop.constant, step.constant)))
    return LoopRange(count, scope.convert(item, result))


def _enumerate(scope: Scope, arguments: list[ast.expr], iteration: Code) -> LoopRange:
    inner = iterable(scope, arguments[0], iteration)
    first = scope.expression(arguments[1]) if arguments[1:] else constant(scope, 0)
    keep, kept = scope.once(scope.convert(first, INT64))
    count = apply(lambda count, _: count, INT64, inner.count, keep)
    number = apply(np.add, INT64, kept, iteration)
    return LoopRange(replace(count, dependence=inner.count.dependence), pack([number, inner.item]))
