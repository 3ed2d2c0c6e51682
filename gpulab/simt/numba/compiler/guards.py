"""Finds the loads that only decide whether to write, as in `if not seen[v]: seen[v] = 1`."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_MARKS = ""
"""In place of an index: a literal is written somewhere in the array, as by a sieve."""


class Guards(NamedTuple):
    """The guarding loads of one function."""

    of_item: frozenset[ast.AST]
    """Tests of the very item that may then be written, or that a loop waits for."""
    of_array: frozenset[ast.AST]
    """All tests of an array in which a test decides a write, as in a search or a sieve."""


@lru_cache(maxsize=256)
def guards_in(function: ast.AST) -> Guards:
    branches = [node for node in ast.walk(function) if isinstance(node, ast.If | ast.While)]
    copies = _tested_copies(function, branches)
    writes = list(_writes(function))
    tested, of_item, arrays = list[ast.Subscript](), list[ast.Subscript](), set[str]()
    for branch in branches:
        loads = [copies.get(getattr(part, "id", ""), part) for part in _compared(branch.test)]
        inside = set(ast.walk(branch))
        jumps = any(isinstance(part, _JUMPS) for part in inside)
        decided = {
            item
            for node, item in writes
            if node in inside or (jumps and node.lineno > branch.lineno)
        }
        for load in loads:
            if isinstance(load, ast.Subscript):
                tested.append(load)
                array, index = _item(load.value, load.slice)
                if (array, index) in decided or polls(branch):
                    of_item.append(load)
                if {(array, index), (array, _MARKS)} & decided or polls(branch):
                    arrays.add(array)
    of_array = (load for load in tested if ast.unparse(load.value) in arrays)
    return Guards(frozenset(of_item), frozenset(of_array))


def polls(branch: ast.If | ast.While) -> bool:
    """Whether this is a loop that does nothing but fence, which makes its test load afresh."""
    calls = [_called(getattr(statement, "value", None)) for statement in branch.body]
    idle = all(name.startswith(("threadfence", "nanosleep")) for name in calls)
    return isinstance(branch, ast.While) and idle and any("fence" in name for name in calls)


def _called(node: ast.AST | None) -> str:
    return getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""


def _item(array: ast.expr, index: ast.expr) -> tuple[str, str]:
    return ast.unparse(array), ast.unparse(index)


def _writes(function: ast.AST) -> Iterator[tuple[ast.expr, tuple[str, str]]]:
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Subscript(array) as target], ast.Constant()):
                yield target, (ast.unparse(array), _MARKS)
            case ast.Subscript(array, index, ast.Store()):
                yield node, _item(array, index)
            case ast.Call(ast.Attribute(ast.Attribute(attr="atomic")), [array, index, *_]):
                yield node, _item(array, index)


def _compared(test: ast.AST) -> Iterator[ast.AST]:
    """The parts of a test, less those that only make up an index."""
    yield test
    if not isinstance(test, ast.Subscript):
        for part in ast.iter_child_nodes(test):
            yield from _compared(part)


def _tested_copies(function: ast.AST, branches: list[ast.If | ast.While]) -> dict[str, ast.AST]:
    """The loads in `old = best[0]`, by name, where nothing but tests read `old`."""
    in_tests = {part for branch in branches for part in _compared(branch.test)}
    copies: dict[str, ast.AST] = {}
    used = set()
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], ast.Subscript() as load):
                copies[name] = load
            case ast.Name(name, ast.Load()) if node not in in_tests:
                used.add(name)
            case ast.AugAssign(ast.Name(name)):
                used.add(name)
    return {name: load for name, load in copies.items() if name not in used}
