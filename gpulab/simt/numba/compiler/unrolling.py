"""`for item in literal_unroll(items)`, which compiles its body for the type of each item."""

import ast
import copy

from gpulab.simt.numba import names
from gpulab.simt.numba.compiler import syntax
from gpulab.simt.numba.compiler.code import StatementRules
from gpulab.simt.numba.compiler.constants import pack
from gpulab.simt.numba.compiler.for_loops import compile_for
from gpulab.simt.numba.compiler.inlining import Closure
from gpulab.simt.numba.compiler.iterables import callee_of
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.statements import in_order
from gpulab.simt.numba.compiler.subscripts import tuple_items
from gpulab.simt.numba.compiler.types import TupleType


def _for(node: ast.For, scope: Scope) -> Closure:
    """Each item gets a loop of one iteration, in the `else` of the last. So `break` skips all."""
    match node.iter:
        case ast.Call(_, [given]) if callee_of(scope, node.iter) is names.literal_unroll:
            keep, kept = scope.once(scope.expression(syntax.as_tuple(given)))
        case _:
            return compile_for(node, scope)
    if not isinstance(kept.type, TupleType):
        scope.refuse(f"literal_unroll takes a tuple, not {kept.type}.")
    rest = node.orelse
    for item in reversed(tuple_items(scope, kept)):
        only = ast.copy_location(syntax.compiled(pack([item])), given)
        rest = [ast.copy_location(ast.For(node.target, only, copy.deepcopy(node.body), rest), node)]
    return in_order(keep.run, scope.block(rest))


STATEMENTS: StatementRules = {ast.For: _for}
