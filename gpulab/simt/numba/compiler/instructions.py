"""The instructions that Numba's compiler adds to the source's own, for the timing model.

A Numba index has 64 bits and may count from the end, so an address takes several instructions.
The compiler works each part of it out once, and before a loop if it can.
"""

import ast
import itertools

import numpy as np

from gpulab.simt.numba.compiler import machine_code, syntax
from gpulab.simt.numba.compiler.code import Code
from gpulab.simt.numba.compiler.optimizer import Unrolling
from gpulab.simt.numba.compiler.registers import spaces_of
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.types import INT32, ArrayType, Type, is_number
from gpulab.simt.runtime.sites import StatementCost

PLAIN_ITERATION = 4
"""The instructions of any loop's iteration, in the model that grading keeps to."""


def charge_operator(scope: Scope, symbol: str, result: np.dtype, left: Code, right: Code) -> None:
    """Numba widens integers to 64 bits, but the compiler makes use of narrow or known ones."""
    node, optimizer = scope.node, scope.optimizer
    spelt = _spelling(node)
    parts = (spelt.left, spelt.right) if isinstance(spelt, ast.BinOp) else (node, node)
    unknown = [
        (code, part)
        for code, part in zip((left, right), parts, strict=True)
        if code.constant is None and not optimizer.folds(part)
    ]
    divides = symbol in ("//", "%")
    if result.kind in "fc":
        symbol = "fmod" if divides else symbol
    elif node in optimizer.truncated or all(
        code.type.itemsize <= INT32.itemsize or optimizer.is_narrow(part) for code, part in unknown
    ):
        result = INT32
    if symbol in ("&", "|", "^") and isinstance(spelt, ast.BinOp) and len(unknown) == 2:
        if _is_rotation(spelt):
            scope.issue_on("<<", result, -1)
            return
        if any(map(_is_plain_logic, parts)):  # One instruction takes three operands.
            return
    if len(unknown) == 1 and (unknown[0][0] is left or symbol in ("+", "*", "&", "|", "^")):
        ((code, part),) = unknown
        unsigned = is_number(code.type, "u") or bool(optimizer.base_of(part))
        constant = (right if code is left else left).constant
        if symbol == "%" and optimizer.is_bounded(part) and machine_code.is_power_of_two(constant):
            symbol, result = "&", INT32
        if name := machine_code.name_by_constant(symbol, result, constant, unsigned=unsigned):
            scope.issue(name)
            return
    if divides and isinstance(spelt, ast.BinOp):
        name = machine_code.name_of(symbol, result)
        machine_code.add(scope.cost, name, optimizer.share(spelt, branches=True))
    else:
        scope.issue_on(symbol, result)


def _is_rotation(node: ast.BinOp) -> bool:
    match node.left, node.right:
        case ast.BinOp(one, first), ast.BinOp(other, second):
            opposite = {type(first), type(second)} == {ast.LShift, ast.RShift}
            return opposite and ast.dump(one) == ast.dump(other)
    return False


def _is_plain_logic(node: ast.AST) -> bool:
    """Whether it is a bitwise operation that has not absorbed another."""
    match node:
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
            return not (_is_rotation(node) or _is_plain_logic(left) or _is_plain_logic(right))
    return False


def by_constant(scope: Scope, right: Code) -> bool:
    """Whether the compiler knows `right`, the second operand of the present operator."""
    spelt = _spelling(scope.node)
    folds = isinstance(spelt, ast.BinOp) and scope.optimizer.folds(spelt.right)
    return folds or right.constant is not None


def _spelling(node: ast.AST) -> ast.AST | None:
    """`a + b` for `a += b`."""
    return syntax.value_assigned(node) if isinstance(node, ast.AugAssign) else node


def charge_address(scope: Scope, array: ArrayType, node: ast.expr | None) -> None:
    """Count the instructions for those parts of an address that are new."""
    space = "global" if _is_global(array) else "local"
    if not isinstance(node, ast.Subscript):
        for name, times in ("index", array.ndim), ("row", array.ndim - 1), ("address", 1):
            scope.issue(f"{space} {name}", max(times, 0) * bool(array.ndim))
        return

    def issue(name: str, *parts: ast.expr) -> float:
        # Arrays whose shapes are not known may differ in them.
        owner = node.value if space == "global" or name == "address" else ast.Constant(space)
        whole = ast.Tuple([owner, ast.Constant(name), *parts])
        share = 0 if scope.recall(whole) else scope.optimizer.share(whole)
        machine_code.add(scope.cost, f"{space} {name}", share)
        return share

    optimizer, added, rows = scope.optimizer, [], []
    keys = syntax.keys_of(node)
    for axis, key in enumerate(keys):
        is_row, base = axis < array.ndim - 1, optimizer.base_of(key)
        scope.info.indexes_locals |= "local" in array.roots and not optimizer.folds(key)
        if optimizer.is_induction(key):
            # Strength reduction: a pointer steps with the loop, and only a row's step is unknown.
            step = ast.Tuple([node.value, ast.Constant("step"), key])
            if is_row and space == "global" and not scope.recall(step):
                machine_code.add(scope.cost, "+ int64", optimizer.share(step))
            continue
        if not optimizer.folds(key) and not base:
            issue("index", ast.Constant(axis), key)
        # A load or a store adds a constant to its address by itself.
        if is_row and space == "global":
            rows.append(issue("row", ast.Constant(axis), key))
            added.append(key)
        elif not optimizer.folds(key):
            if is_row:
                issue("row", ast.Constant(axis), base or key)
            added.append(base or key)
    if added:
        share = issue("address", *added)
        if rows and not optimizer.folds(keys[-1]):
            # Multiplying out a row adds a column too. Any other column needs an addition.
            machine_code.add(scope.cost, "+ int64", max(share - max(rows), 0))


def recursion_cost(scope: Scope, name: str, result: Type) -> StatementCost:
    """A call saves registers on the stack, where each of its own calls has a place for a result."""
    calls = sum(
        isinstance(part, ast.Call) and name in syntax.names_read(part.func)
        for part in ast.walk(scope.tree)
    )
    more_words = max(calls * getattr(result, "itemsize", 0) // INT32.itemsize - 1, 0)
    cost = StatementCost(scope.line, spills=machine_code.TABLE["recursive call's stores"][0])
    cost.spills += machine_code.TABLE["recursive call's stores, a word more"][0] * more_words
    machine_code.add(cost, "recursive call", 1)
    return cost


def is_predicated(node: ast.If) -> bool:
    """Whether its paths are so simple that each instruction carries the test, and none jumps."""
    return not syntax.contains([*node.body, *node.orelse], ast.If, ast.For, ast.While, ast.Call)


def range_name(scope: Scope, node: ast.For, length: int | None) -> str:
    """The table's name for a loop that is not unrolled in full. A step calls for a division."""
    match getattr(node.iter, "args", None):
        case [_, _, step] if length is None:
            return "range with a constant step" if scope.optimizer.folds(step) else "stepped range"
    if not syntax.names_assigned(node.target) & syntax.names_read(*node.body):
        return "unread range"
    return "range" if length is None else "known range"


def while_name(unrolling: Unrolling) -> str:
    """The same for `while i < n: ...; i += step`. With a known end, more turns share one test."""
    return "while from a constant" if unrolling.induction - unrolling.bounded else "counted while"


def is_register(scope: Scope, array: ArrayType, node: ast.expr | None) -> bool:
    """Whether it is an item of a local array at a place that the compiler knows."""
    known = not isinstance(node, ast.Subscript) or scope.optimizer.folds(node.slice)
    return known and "local" in array.roots


def load_share(scope: Scope, array: ArrayType, node: ast.expr | None) -> float:
    """The share of its turns on which a load is made, and does not find its item in a register."""
    if not isinstance(node, ast.Subscript):
        return 1
    if "constant" in array.roots and scope.optimizer.folds(node.slice):
        return 0
    if "constant" in array.roots and scope.optimizer.is_induction(node.slice):
        return 0.5  # A warp shares the address, and one load takes two neighbouring words.
    # A statement that is only a call, such as a barrier or an atomic, may change any array.
    quiet = itertools.takewhile(
        lambda loop: (
            not syntax.contains(loop.body, ast.Expr) and not _stores_near(scope, loop, array)
        ),
        (loop.node for loop in reversed(scope.loops)),
    )
    return scope.optimizer.share(ast.Tuple([node.value, node.slice]), depth=len([*quiet]))


def charge_stall(scope: Scope, array: ArrayType, *, needs_a_load: bool) -> None:
    """A warp issues its loads together, until it needs an answer, or must first store or jump."""
    if "constant" in array.roots or (scope.registers.holds_any(array) and not needs_a_load):
        return
    share = 1.0
    for loop in reversed(scope.loops):
        if needs_a_load or _stores_near(scope, loop.node, array) or _calls(scope, loop.node):
            break
        share /= loop.unrolling.copies or 1
        if not loop.unrolling.copies:
            whole, share = share, share / copies_of(loop.node, loop.unrolling)
            loop.leftover.stalls += (whole - share) * _is_global(array)
            break
    if _is_global(array):
        scope.cost.stalls += share
    else:
        scope.cost.shared_stalls += share


def _calls(scope: Scope, loop: ast.For | ast.While) -> bool:
    """Whether its body has an operation that calls a routine for rare operands."""
    for node in (part for statement in loop.body for part in ast.walk(statement)):
        match node:
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=right):
                if not scope.optimizer.folds(right):
                    return not scope.info.fastmath
            case ast.Call(ast.Attribute(_, "sqrt" | "sin" | "cos" | "pow")):
                return not scope.info.fastmath
    return False


def copies_of(loop: ast.For | ast.While, unrolling: Unrolling) -> float:
    """How many iterations the compiler puts together, in a loop too long to unroll in full."""
    tests = (part for part in ast.walk(loop) if isinstance(part, ast.If))
    jumps = syntax.contains(loop.body, ast.For, ast.While, ast.Break, ast.Return)
    if jumps or not all(map(is_predicated, tests)):
        return 1
    if isinstance(loop, ast.For):
        return machine_code.TABLE["range copies"][0]
    counted = syntax.is_counted(loop)
    return machine_code.TABLE[f"{while_name(unrolling)} copies"][0] if counted else 1


def _stores_near(scope: Scope, loop: ast.stmt, array: ArrayType) -> bool:
    """Whether a loop stores to the memory space that `array` is in."""
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) if name in scope.symbols:
                kind = scope.symbols[name].type
                if isinstance(kind, ArrayType) and spaces_of(kind) & spaces_of(array):
                    return True
    return False


def _is_global(array: ArrayType) -> bool:
    return not all(isinstance(root, str) for root in array.roots)
