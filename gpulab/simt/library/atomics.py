"""Atomic operations. Lanes that meet at one address take their turns in order."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpulab.simt.compiler.constants import constant, pack
from gpulab.simt.compiler.scope import Code, Scope
from gpulab.simt.compiler.subscripts import Item, index, on_view, tuple_items
from gpulab.simt.compiler.types import INT64, ArrayType, TupleType
from gpulab.simt.library.table import LIBRARY, provides
from gpulab.simt.runtime import access
from gpulab.simt.runtime.lanes import Value
from gpulab.simt.runtime.machine import Machine
from gpulab.simt.runtime.sites import Doubt, Site
from gpulab.simt.runtime.values import View


@dataclass(frozen=True, slots=True)
class _Operation:
    name: str
    kinds: str
    combine: Callable[..., Value]
    """The new value, from the old one and a thread's operands."""


_OPERATIONS = [
    _Operation("add", "iuf", np.add),
    _Operation("sub", "iuf", np.subtract),
    _Operation("and_", "iu", np.bitwise_and),
    _Operation("or_", "iu", np.bitwise_or),
    _Operation("xor", "iu", np.bitwise_xor),
    _Operation("max", "iuf", np.maximum),
    _Operation("min", "iuf", np.minimum),
    _Operation("nanmax", "iuf", np.fmax),
    _Operation("nanmin", "iuf", np.fmin),
    _Operation("inc", "u", lambda old, limit: 0 if old >= limit else old + 1),
    _Operation("dec", "u", lambda old, limit: limit if old == 0 or old > limit else old - 1),
    _Operation("exch", "iu", lambda old, value: value),
]
_CAS = _Operation("cas", "iu", lambda old, expected, value: value if old == expected else old)


def _update(operation: _Operation, scope: Scope, ary: Code, idx: Code, val: Code) -> Code:
    return _atomic(operation, scope, ary, idx, val)


for _operation in _OPERATIONS:
    LIBRARY[f"cuda.atomic.{_operation.name}"] = functools.partial(_update, _operation)


@provides("cuda.atomic.cas")
def _cas(scope: Scope, ary: Code, idx: Code, old: Code, val: Code) -> Code:
    return _atomic(_CAS, scope, ary, idx, old, val)


@provides("cuda.atomic.compare_and_swap")
def _compare_and_swap(scope: Scope, ary: Code, old: Code, val: Code) -> Code:
    return _atomic(_CAS, scope, ary, constant(scope, 0), old, val)


def _atomic(operation: _Operation, scope: Scope, array: Code, place: Code, *operands: Code) -> Code:
    item = _target(operation, scope, array, place)
    site = item.site(scope, "cas" if operation is _CAS else "atomic")
    scope.charge("integer", 0, steps=100)
    scope.findings.swaps += operation.name in ("cas", "exch")
    unused = isinstance(scope.statement, ast.Expr) and scope.statement.value is scope.node
    values = [scope.convert(operand, array.type.item) for operand in operands]
    action = functools.partial(_perform, operation, unused)
    code = on_view(site, action, array.type.item, array, item.indices, *values)
    return replace(code, doubt=Doubt.DATA)


def _target(operation: _Operation, scope: Scope, array: Code, place: Code) -> Item:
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
    return Item(array, pack([index(scope, key) for key in keys]), text)


def _perform(
    operation: _Operation,
    unused: bool,
    machine: Machine,
    site: Site,
    view: View,
    indices: Sequence[Value],
    *operands: Value,
) -> Value:
    """Update memory, and give each lane the value that it found there."""
    lanes, located = machine.lanes, access.locate(machine, site, view, indices)
    if located is None:
        return view.item.type(0)
    items, cells = view.array.memory.items(view.item), lanes.each(located)
    if machine.dry_run:
        return lanes.widen(items[cells])
    values = [lanes.each(lanes.narrow(operand)) for operand in operands]
    if operation.name in ("max", "min") and view.item.kind == "f":
        # A NaN in memory stays, and a NaN that a thread brings changes nothing.
        values[0] = np.where(np.isnan(values[0]), items[cells], values[0])
    if unused and isinstance(operation.combine, np.ufunc):
        operation.combine.at(items, cells, values[0])
        return None
    if operation.name == "add" and view.item.kind != "f":
        return lanes.widen(_add_integers(items, cells, values[0]))
    machine.steps += len(cells)
    found = np.empty(len(cells), view.item)
    for entry, (cell, *given) in enumerate(zip(cells.tolist(), *values, strict=True)):
        found[entry] = old = items[cell]
        items[cell] = operation.combine(old, *given)
    return lanes.widen(found)


def _add_integers(items: np.ndarray, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each lane finds the sum of what the lanes before it added to the same cell."""
    order = np.argsort(cells, kind="stable")
    sorted_cells = cells[order]
    before = np.cumsum(values[order], dtype=values.dtype) - values[order]
    found = np.empty_like(values)
    found[order] = items[sorted_cells] + before - before[sorted_cells.searchsorted(sorted_cells)]
    np.add.at(items, cells, values)
    return found
