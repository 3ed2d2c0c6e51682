"""Finds the text of a function, and makes sure that it is the text that Python compiled.

`inspect.getsource` finds nothing under `%%time`, and finds the wrong lines once a file is edited.
"""

import ast
import dis
import functools
import warnings
from dataclasses import dataclass
from types import CodeType, FunctionType

from gpulab.lines import SourceLine, code_in, possible_texts

# These depend on what else was compiled along with the function.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "NOT_TAKEN"}


@dataclass(frozen=True, slots=True)
class FunctionSource:
    """A function's syntax tree, and the lines of the file or cell that holds it."""

    tree: ast.FunctionDef
    file: str
    lines: tuple[str, ...]

    def line(self, node: ast.AST) -> SourceLine:
        number = getattr(node, "lineno", self.tree.lineno)
        return SourceLine(self.file, number, self.lines[number - 1].strip())


def find_source(function: FunctionType) -> FunctionSource | None:
    """The source of `function`, if any text within reach compiles to its code."""
    code = function.__code__
    start = code.co_name, code.co_firstlineno
    for text in possible_texts(code, function.__globals__):
        namesakes = (c for c in code_in(text) if (c.co_name, c.co_firstlineno) == start)
        for compiled in namesakes:
            tree = _definitions(text).get(start)
            if tree and _fingerprint(compiled, tree) == _fingerprint(code, tree):
                return FunctionSource(tree, code.co_filename, tuple(text.split("\n")))
    return None


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """The functions that `text` defines, by name and first line."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
    return {
        (node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno): node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef)
    }


def _fingerprint(code: CodeType, tree: ast.FunctionDef) -> list[object]:
    """What `code` does. Of a function with an `assert`, which pytest rewrites, only the rest."""
    asserts = {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.Assert)
        for number in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
    steps: list[object] = [code.co_varnames[: code.co_argcount]]
    for step in dis.get_instructions(code):
        line = step.positions.lineno if step.positions else None
        name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR")
        jumps = step.opcode in dis.hasjrel
        if name in _INCIDENTAL or line in asserts or (asserts and (jumps or step.argval is None)):
            continue
        plain = not jumps and not isinstance(step.argval, CodeType)
        steps.append((name, repr(step.argval) if plain else None))
    return steps
