"""Which loops Numba's compiler unrolls in full, judged by their trip counts and their sizes.

It changes no result, only the instructions that the timing model counts.
"""

import ast
import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gpulab.simt.numba.compiler import syntax
from gpulab.simt.numba.compiler.code import Code
from gpulab.simt.numba.compiler.iterables import iterable
from gpulab.simt.numba.compiler.machine_code import TABLE
from gpulab.simt.numba.compiler.optimizer import Unrolling
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.statements import nothing
from gpulab.simt.numba.compiler.types import INT64, ArrayType, is_number
from gpulab.simt.runtime.errors import CompileError
from gpulab.simt.runtime.sites import StatementCost

_MOST_FOR_LOCALS = 32
_COUNTING = TABLE["known range iteration"][0]
_ITEM = TABLE["global index"][0] + TABLE["global address"][0]
_SUMMING = _COUNTING + _ITEM + 1
"""An iteration of `a += x[k]`, for which the table says how many copies the compiler will make."""


def unrolling_of_for(scope: Scope, node: ast.For, length: int | None) -> Unrolling:
    """`length` is the one that Numba's own typing knows, if any."""
    counters = frozenset(syntax.names_assigned(node.target))
    if not (length := length or _likely_length(scope, node)):
        return Unrolling()
    unrolls = _unrolls(scope, node, counters, length)
    return Unrolling(length, counters) if unrolls else Unrolling(bounded=counters)


def unrolling_of_while(scope: Scope, node: ast.While, counter: syntax.LoopCounter) -> Unrolling:
    """If its counter has a known start and step, the compiler sees more than in a `range`."""
    start = ast.copy_location(ast.Name(counter.name, ast.Load()), node)
    first, step, bound = (_integer(scope, part) for part in (start, counter.step, counter.bound))
    if first is None or not step:
        return Unrolling()
    step, counters = step * counter.sign, frozenset([counter.name])
    if bound is not None:
        last = bound if syntax.contains([node.test], ast.LtE, ast.GtE) else bound - counter.sign
        if (length := (last - first) // step + 1) > 0 and _unrolls(scope, node, counters, length):
            return Unrolling(length, counters)
    keys = (key for item in _items(node) for key in syntax.keys_of(item))
    indexes = any(scope.optimizer.is_affine(key, counters) for key in keys)
    if not (indexes and first >= 0 and step > 0):
        return Unrolling()
    return Unrolling(induction=counters, bounded=frozenset() if bound is None else counters)


def _unrolls(
    scope: Scope, node: ast.For | ast.While, counters: frozenset[str], length: int
) -> bool:
    """A loop of known length is unrolled if all its copies are short, or index a local array."""
    # The compiler first joins iterations in groups, if it can, and so finds the loop shorter.
    grouped = length % TABLE["range copies"][0] == 0
    longest = TABLE["most unrolled" if grouped else "most unrolled, if odd"][0]
    size = _COUNTING + sum(_size(scope, node, statement) for statement in node.body)
    if length * size <= longest * _SUMMING:
        return True
    indexed = (item for item in _items(node) if counters & syntax.names_read(item.slice))
    return length <= _MOST_FOR_LOCALS and any(_is_local(scope, item) for item in indexed)


def _size(scope: Scope, outer: ast.stmt, node: ast.AST) -> float:
    """Inner loops are unrolled first, so they count no turns, and local items are registers."""
    own = float(isinstance(node, ast.operator | ast.cmpop))
    match node:
        case ast.For(body=body):
            inside = sum(_size(scope, outer, statement) for statement in body)
            length = _inner_length(scope, outer, node)
            return length * inside if length else _COUNTING + inside
        case ast.Subscript() if not _is_local(scope, node):
            own = _ITEM + (len(syntax.keys_of(node)) - 1) * TABLE["global row"][0]
        case ast.Call(ast.Attribute(_, name)):
            own = TABLE.get(f"{name} float32", [0])[0]
    return own + sum(_size(scope, outer, part) for part in ast.iter_child_nodes(node))


def _items(node: ast.AST) -> Iterator[ast.Subscript]:
    return (part for part in ast.walk(node) if isinstance(part, ast.Subscript))


def _is_local(scope: Scope, item: ast.Subscript) -> bool:
    symbols = (scope.symbols.get(name) for name in syntax.names_read(item.value))
    kinds = (symbol.type for symbol in symbols if symbol)
    return any(isinstance(kind, ArrayType) and "local" in kind.roots for kind in kinds)


def _likely_length(scope: Scope, node: ast.For) -> int | None:
    """About how long a loop is, if the compiler knows its bounds though Numba does not.

    They may be a declared array's size, or depend on the counter of a loop that is unrolled.
    """
    match node.iter:
        case ast.Call(ast.Name("range"), [size]) if space := _declared_in(scope, size):
            return scope.info.longest_axis.get(space)
        case ast.Call(ast.Name("range"), args) if all(map(scope.optimizer.folds, args)):
            copies = scope.optimizer.counter_copies(*args)
            return math.ceil(copies / 2) if copies < math.inf else None
    return None


def _declared_in(scope: Scope, size: ast.expr) -> str | None:
    """The memory space of the declared array whose length or size this is, if it is one."""
    match size:
        case (
            ast.Call(ast.Name("len"), [ast.Name(name)])
            | ast.Attribute(ast.Name(name), "size")
            | ast.Subscript(ast.Attribute(ast.Name(name), "shape"))
        ):
            symbol = scope.symbols.get(name)  # A global has none, and is in constant memory.
            roots = getattr(symbol.type, "roots", ()) if symbol else ("constant",)
            return next((root for root in roots if isinstance(root, str)), None)
    return None


def _inner_length(scope: Scope, outer: ast.stmt, inner: ast.For) -> int | None:
    """The iterations of a loop inside `outer`, if they are known before `outer` starts."""
    match inner.iter:
        case ast.Call(ast.Name("range"), args) if all(map(scope.optimizer.folds, args)):
            if not syntax.names_read(*args) & syntax.names_assigned(outer):
                with _trial(scope) as trial:
                    return iterable(trial, inner.iter, Code(INT64, nothing)).count.constant
    return None


def _integer(scope: Scope, node: ast.expr) -> int | None:
    """Its value, if it is an integer that is known while compiling."""
    if isinstance(node, ast.Name) and node.id in scope.optimizer.folded:
        node = scope.optimizer.formulas[node.id]
    if scope.optimizer.folds(node):
        with _trial(scope) as trial:
            code = trial.expression(node)
            if code.constant is not None and is_number(code.type, "iu"):
                return int(code.constant)
    return None


@contextmanager
def _trial(scope: Scope) -> Iterator[Scope]:
    """A scope in which to look at a constant, at no cost to the kernel. An error ends the look."""
    trial = copy.copy(scope)
    trial.loops = []  # or the loop around would be charged
    with trial.costing(StatementCost(scope.line)), suppress(CompileError):
        yield trial
