"""Finds the text of a function, and makes sure that it is the text that Python compiled.

`inspect.getsource` finds nothing under `%%time`, and finds the wrong lines once a file is edited.
Where there is no such text, the function is decompiled.
"""

import ast
import dis
import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType

from gpulab.lines import SourceLine, code_in, possible_texts
from gpulab.simt.numba.decompiler.blocks import DecompileError
from gpulab.simt.numba.decompiler.structure import decompile
from gpulab.simt.runtime.errors import CompileError, at_line

# These depend on what else was compiled along with the function.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "NOT_TAKEN"}


@dataclass(frozen=True, slots=True)
class FunctionSource:
    """A function's syntax tree, and the lines of the file or cell that holds it."""

    tree: ast.FunctionDef
    file: str
    lines: tuple[str, ...]
    numbers: Mapping[int, int] | None = None
    """If it was decompiled, the number that each of `lines` had in the lost text."""

    def line(self, node: ast.AST) -> SourceLine:
        number = getattr(node, "lineno", self.tree.lineno)
        text = self.lines[number - 1].strip()
        return SourceLine(self.file, self.numbers[number] if self.numbers else number, text)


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


def decompiled_source(function: FunctionType) -> FunctionSource:
    """A source for `function` from its bytecode, with a line for each statement."""
    code = function.__code__
    try:
        tree = decompile(code)
    except DecompileError as error:
        line = SourceLine(code.co_filename, error.line)
        problem = f"A kernel cannot use {error.construct}. docs/kernels.md lists what it can use."
        text = f"{function.__name__} cannot be compiled. {problem}\n  {line}"
        raise at_line(CompileError(text), line) from None
    lines: list[str] = []
    numbers: dict[int, int] = {}

    def renumber(node: ast.AST, line: int) -> None:
        if isinstance(node, ast.stmt):
            lines.append(ast.unparse(node).partition("\n")[0])
            line = len(lines)
            numbers[line] = node.lineno
        for part in ast.iter_child_nodes(node):
            if not isinstance(part, ast.expr_context | ast.operator | ast.cmpop):
                renumber(part, line)
        vars(node).update(lineno=line, col_offset=0, end_lineno=len(lines), end_col_offset=1)

    renumber(tree, 1)
    return FunctionSource(tree, code.co_filename, tuple(lines), numbers)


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
