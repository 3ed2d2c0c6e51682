"""Finds the text of a function, and makes sure that it is the text that Python compiled.

`inspect.getsource` finds nothing under `%%time`, and finds the wrong lines once a file is edited.
"""

import ast
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType

from gpulab.lines import SourceLine

# These depend on what else was compiled along with the function.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "NOT_TAKEN"}


@dataclass(frozen=True, slots=True)
class Source:
    """A function's syntax tree, and the lines of the file or cell that holds it."""

    tree: ast.FunctionDef
    file: str
    lines: tuple[str, ...]

    def line(self, node: ast.AST) -> SourceLine:
        number = getattr(node, "lineno", self.tree.lineno)
        return SourceLine(self.file, number, self.lines[number - 1].strip())


def find_source(function: FunctionType) -> Source | None:
    """The source of `function`, if any text within reach compiles to its code."""
    code = function.__code__
    for text in _candidates(function):
        for tree, compiled in _functions_in(text).get((code.co_name, code.co_firstlineno), []):
            if _fingerprint(compiled, tree) == _fingerprint(code, tree):
                return Source(tree, code.co_filename, tuple(text.split("\n")))
    return None


def _candidates(function: FunctionType) -> Iterator[str]:
    file = function.__code__.co_filename
    yield "".join(linecache.getlines(file, function.__globals__))
    linecache.checkcache(file)
    yield "".join(linecache.getlines(file, function.__globals__))
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1]
    ipython = sys.modules.get("IPython")
    if ipython and (shell := ipython.get_ipython()):
        for cell in _running_cells():
            yield shell.transform_cell(cell)
        for cell in reversed(shell.history_manager.input_hist_raw):
            if cell.lstrip().startswith("%%"):
                yield shell.transform_cell(cell.lstrip().partition("\n")[2])


def _running_cells() -> Iterator[str]:
    """The bodies of the cell magics now running, which a silent run keeps out of the history."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "run_cell_magic":
            yield frame.f_locals.get("cell", "")
        frame = frame.f_back


@functools.lru_cache(maxsize=32)
def _functions_in(text: str) -> dict[tuple[str, int], list[tuple[ast.FunctionDef, CodeType]]]:
    """The functions that `text` defines, by name and first line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            compiled = list(_nested(compile(module, "", "exec", flags, dont_inherit=True)))
    except (SyntaxError, ValueError):
        return {}
    found = {}
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            key = node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found[key] = [(node, c) for c in compiled if (c.co_name, c.co_firstlineno) == key]
    return found


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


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
