"""Questions about a syntax tree that need no types."""

import ast
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

_CONSTRUCTS = {
    "List": "a list (use a tuple, or cuda.local.array)",
    "ListComp": "a list comprehension (fill a cuda.local.array in a loop)",
    "GeneratorExp": "a generator expression (write the loop out)",
    "Dict": "a dict",
    "DictComp": "a dict",
    "Set": "a set",
    "SetComp": "a set",
    "JoinedStr": "an f-string (give print each piece as an argument)",
    "ClassDef": "a class",
    "Import": "import (import above the kernel)",
    "ImportFrom": "import (import above the kernel)",
    "NamedExpr": ":= (assign on a line of its own)",
    "Delete": "del",
    "Starred": "* to unpack",
    "YieldFrom": "yield",
}

_SHORT_FORMULA = 40

Definition = ast.FunctionDef | ast.Lambda


def compiled(code: Any) -> ast.expr:
    """A node for an expression that is compiled already, for use in a tree that we make."""
    return ast.Constant(code)


def describe(node: ast.AST) -> str:
    name = type(node).__name__
    return _CONSTRUCTS.get(name, name.lower())


@lru_cache(maxsize=4096)
def _parts(node: ast.AST) -> tuple[ast.AST, ...]:
    """`node` and all in it, but not the bodies of inner functions.

    Cached, since the body of a loop is compiled again until its types settle.
    """
    parts = [node]
    for part in parts:
        if part is node or not isinstance(part, Definition):
            parts += ast.iter_child_nodes(part)
    return tuple(parts)


@lru_cache(maxsize=4096)
def _reads(node: ast.AST) -> tuple[ast.Name, ...]:
    updated = {part.target for part in _parts(node) if isinstance(part, ast.AugAssign)}
    names = (part for part in _parts(node) if isinstance(part, ast.Name))
    return tuple(name for name in names if isinstance(name.ctx, ast.Load) or name in updated)


def names_assigned(*nodes: ast.AST) -> set[str]:
    found = set()
    for part in (p for n in nodes for p in ([n] if isinstance(n, Definition) else _parts(n))):
        match part:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.MatchAs(_, str(name)):
                found.add(name)
    return found


def keys_of(item: ast.Subscript) -> list[ast.expr]:
    return item.slice.elts if isinstance(item.slice, ast.Tuple) else [item.slice]


def value_assigned(statement: ast.AST, to: str = "") -> ast.expr | None:
    """What an assignment works out, with `a += b` as `a + b`. Of a tuple, the part `to` a name."""
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if to:
            pairs = zip(targets, values, strict=False)
            return next((value for name, value in pairs if getattr(name, "id", "") == to), None)
        case ast.AugAssign(ast.Name(name), op, value):
            return ast.BinOp(ast.Name(name, ast.Load()), op, value)
        case ast.Assign(_, value):
            return value
    return None


def names_declared(function: Definition, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for part in _parts(function) if isinstance(part, kind) for name in part.names}


@lru_cache(maxsize=256)
def local_names(function: Definition) -> frozenset[str]:
    """The variables that belong to `function`."""
    parameters = {part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)}
    assigned = names_assigned(*function.body) if isinstance(function, ast.FunctionDef) else set()
    outer = names_declared(function, ast.Global) | names_declared(function, ast.Nonlocal)
    return frozenset((parameters | assigned) - outer)


def body_of(function: Definition) -> list[ast.stmt]:
    """Its statements, ending with the return that Python adds."""
    if isinstance(function, ast.Lambda):
        return [ast.copy_location(ast.Return(function.body), function)]
    return [*function.body, ast.Return(None)]


def inner_functions(function: Definition) -> list[Definition]:
    return [part for part in _parts(function)[1:] if isinstance(part, Definition)]


@lru_cache(maxsize=256)
def free_names(function: Definition) -> frozenset[str]:
    """The names that `function`, or a function inside it, takes from outside."""
    inner = (free_names(part) for part in inner_functions(function))
    used = names_read(function).union(names_declared(function, ast.Nonlocal), *inner)
    return frozenset(used - local_names(function))


@lru_cache(maxsize=256)
def captured_names(function: Definition) -> frozenset[str]:
    """The variables of `function` that its inner functions use."""
    inner = (free_names(part) for part in inner_functions(function))
    return local_names(function) & frozenset().union(*inner)


def names_read(*nodes: ast.AST) -> set[str]:
    return {name.id for node in nodes for name in _reads(node)}


def names_read_after(function: ast.AST, node: ast.stmt, loop: ast.AST | None) -> set[str]:
    """The names that may be read once `node` has run, given the outermost loop around it."""
    end = node.end_lineno or 0, node.end_col_offset or 0
    later = {name.id for name in _reads(function) if (name.lineno, name.col_offset) >= end}
    return later | names_read(loop) if loop else later


def contains(nodes: Iterable[ast.AST], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(part, kinds) for node in nodes for part in _parts(node))


def is_invariant(node: ast.expr, changing: set[str]) -> bool:
    """Whether a compiler could work `node` out once, before a loop that assigns `changing`."""
    return not names_read(node) & changing and not contains([node], ast.Subscript)


def loads(node: ast.expr) -> bool:
    """Whether `node` has a subscript, other than of an array's shape."""
    subscripts = (part for part in _parts(node) if isinstance(part, ast.Subscript))
    return any(getattr(part.value, "attr", "") != "shape" for part in subscripts)


def is_arithmetic(node: ast.expr) -> bool:
    """Whether `node` is a short formula in variables and numbers."""
    short = isinstance(node, ast.BinOp | ast.Compare) and len(_parts(node)) < _SHORT_FORMULA
    return short and not contains([node], ast.Call) and not loads(node)


def is_literal(node: ast.expr) -> bool:
    """Whether `node` is arithmetic on written-out numbers, which Python itself folds."""
    if isinstance(node, ast.BinOp):
        return is_literal(node.left) and is_literal(node.right)
    if isinstance(node, ast.UnaryOp):
        return is_literal(node.operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float | complex)


def as_tuple(node: ast.expr) -> ast.expr:
    """After `in`, Python compiles a written-out list as a tuple."""
    if isinstance(node, ast.List):
        return ast.copy_location(ast.Tuple(node.elts, ast.Load()), node)
    return node


class LoopCounter(NamedTuple):
    """A while loop that runs as `name` goes by `sign * step` towards `bound`."""

    name: str
    bound: ast.expr
    step: ast.expr
    sign: int
    stops_early: bool
    """Whether something else may end it first."""


def loop_counter(loop: ast.While) -> LoopCounter | None:
    """The parts of `while name < bound: ...; name += step`, with or without other ways out."""
    match loop.test:
        case ast.BoolOp(ast.And(), tests):
            counters = (_counter(loop, test) for test in tests)
            return next((found._replace(stops_early=True) for found in counters if found), None)
    return _counter(loop, loop.test)


def is_counted(loop: ast.While) -> bool:
    """Whether it has a counter, and nothing else can end it."""
    counter = loop_counter(loop)
    return counter is not None and not counter.stops_early


def _counter(loop: ast.While, test: ast.expr) -> LoopCounter | None:
    match test:
        case ast.Compare(ast.Name(name), [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [bound]):
            updates = [node for node in loop.body if name in names_assigned(node)]
        case _:
            return None
    match updates:
        case [ast.AugAssign(ast.Name(), op, step)]:
            pass
        case [ast.Assign([ast.Name()], ast.BinOp(ast.Name(old), op, step))] if old == name:
            pass
        case _:
            return None
    steady = not names_read(bound, step) & names_assigned(loop)
    if contains(loop.body, ast.Continue) or not steady or not isinstance(op, ast.Add | ast.Sub):
        return None
    leaves = contains(loop.body, ast.Break, ast.Return, ast.Raise)
    return LoopCounter(name, bound, step, 1 if isinstance(op, ast.Add) else -1, leaves)
