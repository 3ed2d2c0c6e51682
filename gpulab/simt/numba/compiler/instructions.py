"""The instructions that Numba's compiler adds to the source's own, for the timing model.

A Numba index has 64 bits and may count from the end, so an address takes several instructions.
The compiler works each part of it out once, and before a loop if it can.
"""

import ast

from gpulab.simt.numba.compiler import syntax
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.types import ArrayType

BRANCH = 3
RANGE_ITERATION, RANGE_START, RANGE_DIVISION = 12, 10, 50
"""Those of a `range` whose length is not known. A step other than 1 calls for a division."""
KNOWN_ITERATION = 3
"""An iteration's count, test and jump, in a loop of known length that is too long to unroll."""
WHILE_ITERATION = 5
PLAIN_ITERATION = 4
"""Any iteration, in the model that grading keeps to."""

_PARTLY_UNROLLED = 4
_GLOBAL_AXIS, _GLOBAL_AXIS_IN_LOOP, _STRIDE, _LOCAL_AXIS = 3, 5, 4, 2


def charge_address(scope: Scope, array: ArrayType, node: ast.expr | None) -> None:
    """Count the instructions for the axes whose index is new."""
    loop = scope.loops[-1] if scope.loops else None
    if not isinstance(node, ast.Subscript):
        scope.charge("control", _GLOBAL_AXIS * array.ndim, steps=0)
        return
    keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    for axis, key in enumerate(keys):
        part = ast.Tuple([node.value, ast.Constant(axis), key])
        if scope.registers.holds(part) or syntax.is_literal(key):
            continue
        scope.registers = scope.registers.after_computing(part)
        if loop and syntax.is_invariant(key, loop.changing):
            continue
        if not _is_global(array):
            count = 0 if loop and loop.unrolled else _LOCAL_AXIS
        else:
            count = _GLOBAL_AXIS_IN_LOOP if loop and not loop.unrolled else _GLOBAL_AXIS
            count += _STRIDE * (axis < array.ndim - 1)
        scope.charge("control", count, steps=0)


def charge_stall(scope: Scope, array: ArrayType, *, needs_a_load: bool) -> None:
    """A warp issues its loads together, until it needs an answer or must first store."""
    if not _is_global(array) or (scope.registers.holds_global and not needs_a_load):
        return
    share = 1.0
    for loop in reversed(scope.loops):
        if needs_a_load or _stores_globally(scope, loop.node):
            break
        if not loop.unrolled:
            share /= copies_of(loop.node)
            break
        share /= loop.unrolled
    scope.cost.stalls += share


def copies_of(loop: ast.For | ast.While) -> int:
    """How many iterations the compiler puts together, in a loop too long to unroll in full."""
    plain = isinstance(loop, ast.For) and not syntax.contains(loop.body, ast.For, ast.While, ast.If)
    return _PARTLY_UNROLLED if plain else 1


def _stores_globally(scope: Scope, loop: ast.stmt) -> bool:
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) if name in scope.symbols:
                kind = scope.symbols[name].type
                if isinstance(kind, ArrayType) and _is_global(kind):
                    return True
    return False


def _is_global(array: ArrayType) -> bool:
    return not all(isinstance(root, str) for root in array.roots)


def is_geometric(node: ast.While) -> bool:
    """Whether the loop doubles or halves what it tests, as in a reduction. Those get unrolled."""
    tested = syntax.names_read(node.test)
    steps = ast.Mult, ast.FloorDiv, ast.LShift, ast.RShift
    return any(
        isinstance(statement, ast.AugAssign)
        and isinstance(statement.op, steps)
        and syntax.is_literal(statement.value)
        and syntax.names_assigned(statement) <= tested
        for statement in node.body
    )
