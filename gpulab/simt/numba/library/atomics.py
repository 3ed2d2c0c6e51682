"""`cuda.atomic`: checks the types of a call, and hands it to the runtime."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpulab.simt.numba import indexing
from gpulab.simt.numba.compiler.code import Builder, Code
from gpulab.simt.numba.compiler.constants import constant, pack
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.subscripts import Element, index, on_view, tuple_items
from gpulab.simt.numba.compiler.types import INT64, ArrayType, TupleType
from gpulab.simt.numba.values import ArrayView, Value
from gpulab.simt.runtime import atomics
from gpulab.simt.runtime.atomics import AtomicOperation
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, Site


def _update(operation: AtomicOperation, scope: Scope, ary: Code, idx: Code, val: Code) -> Code:
    return _atomic(operation, scope, ary, idx, val)


def _cas(scope: Scope, ary: Code, idx: Code, old: Code, val: Code) -> Code:
    return _atomic(atomics.CAS, scope, ary, idx, old, val)


def _compare_and_swap(scope: Scope, ary: Code, old: Code, val: Code) -> Code:
    return _atomic(atomics.CAS, scope, ary, constant(scope, 0), old, val)


def _atomic(
    operation: AtomicOperation, scope: Scope, array: Code, place: Code, *operands: Code
) -> Code:
    item = _target(operation, scope, array, place)
    site = item.site(scope, "cas" if operation is atomics.CAS else "atomic")
    scope.charge("integer", 0, steps=100)
    unused = isinstance(scope.statement, ast.Expr) and scope.statement.value is scope.node
    site = replace(
        site,
        acquires=not unused,
        idempotent=operation.idempotent,
        constant_operand=operands[-1].constant is not None,
        increments=operation.name == "add" and operands[-1].constant == 1,
        must_succeed=operation is atomics.CAS and _must_succeed(scope),
    )
    if not unused:
        scope.cost.atomic_stalls += "shared" not in array.type.roots
        scope.info.features.add("exchange" if operation.name in ("cas", "exch") else "poll")
    values = [scope.convert(operand, array.type.item) for operand in operands]

    def action(
        machine: SimtMachine, site: Site, view: ArrayView, indices: Sequence[Value], *given: Value
    ) -> Value:
        address = indexing.address(machine, site, view, indices)
        return atomics.update(machine, site, address, operation, given)

    code = on_view(site, action, array.type.item, array, item.indices, *values)
    return replace(code, dependence=Dependence.MEMORY)


def _must_succeed(scope: Scope) -> bool:
    """Whether a swap in a loop takes a lock or updates a word. A running maximum may give up."""
    value = getattr(scope.node, "args", None) or [None]
    return bool(scope.loops) and isinstance(value[-1], ast.Constant | ast.BinOp)


def _target(operation: AtomicOperation, scope: Scope, array: Code, place: Code) -> Element:
    name, kind = f"cuda.atomic.{operation.name}", array.type
    if not isinstance(kind, ArrayType):
        scope.refuse(f"{name} takes an array and an index, as in {name}(x, i, ...), not {kind}.")
    allowed = [f"{np.dtype(f'{letter}{size}')}" for letter in operation.kinds for size in (4, 8)]
    if str(kind.item) not in allowed:
        scope.refuse(f"{name} works on {', '.join(allowed)}, and not on a {kind}.")
    if "local" in kind.roots:
        scope.refuse(f"{name} cannot work on a local array, which no other thread sees. Use +=.")
    several = isinstance(place.type, TupleType)
    keys = tuple_items(scope, place) if several else [scope.convert(place, INT64)]
    if len(keys) != kind.ndim or several != (kind.ndim > 1):
        wanted = f"a tuple of {kind.ndim} indices" if kind.ndim > 1 else "one index"
        scope.refuse(f"On a {kind}, {name} takes {wanted}.")
    arguments = getattr(scope.node, "args", None)
    text = ast.unparse(arguments[0]) if arguments else "the array"
    return Element(array, pack([index(scope, key) for key in keys]), text)


FUNCTIONS: dict[str, Builder] = {
    "cuda.atomic.cas": _cas,
    "cuda.atomic.compare_and_swap": _compare_and_swap,
    **{f"cuda.atomic.{op.name}": functools.partial(_update, op) for op in atomics.OPERATIONS},
}
