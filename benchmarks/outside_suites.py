"""What `numba_suite.py` and `cupy_suite.py` share: reading, importing and judging others' tests."""

import ast
import contextlib
import functools
import re
import signal
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import pytest

CPU_SECONDS = 30
"""A test that takes longer fails."""


# What a test's text mentions


@functools.cache
def _definitions(path: Path) -> dict[str, list[ast.AST | str]]:
    """What each name of a test module stands for: code, or the dotted name that was imported."""
    found = defaultdict(list)

    def visit(node: ast.AST, prefix: str) -> None:
        if isinstance(node, ast.ClassDef):
            found[node.name].append(node)
            # What a condition for skipping the class mentions, its tests do not use.
            used = (
                d for d in node.decorator_list if not ast.unparse(d).startswith("unittest.skip")
            )
            found[f"{node.name}.@"] += used
            for child in node.body:
                visit(child, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            found[prefix + node.name].append(node)
            for decorator in node.decorator_list:
                match decorator:
                    case ast.Call(ast.Name(name), [ast.Name(target), *_]) if not prefix:
                        found[target] += found[name]  # As in @overload(target).
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                found[prefix + ast.unparse(target)].append(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for name, origin in _imports(node):
                found[name].append(origin)
        else:
            for child in ast.iter_child_nodes(node):
                visit(child, prefix)

    visit(ast.parse(path.read_bytes()), "")
    return found


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return ((alias.asname or alias.name, module + alias.name) for alias in node.names)


def _words(path: Path, classes: list[str], *used: str) -> set[str]:
    """The attributes, keywords and imports of a test, and of all that it uses in its module."""
    definitions, words, seen = _definitions(path), set(), set()

    def use(*names: str) -> None:
        for name in set(names) - seen:
            seen.add(name)
            for definition in definitions.get(name, ()):
                if isinstance(definition, str):
                    words.update({definition, definition.rpartition(".")[2]})
                else:
                    for node in ast.walk(definition):
                        read(node)

    def use_member(name: str) -> None:
        use(*(f"{owner}.{name}" for owner in classes))

    def read(node: ast.AST) -> None:
        match node:
            case ast.Name(name) if name not in classes:
                use(name)
            case ast.Attribute(ast.Name("re"), "compile"):
                pass
            case ast.Attribute(owner, name):
                words.add(name)
                if isinstance(owner, ast.Name) and owner.id in ("self", "cls"):
                    use_member(name)
            case ast.keyword(name):
                words.add(f"{name}=")
            case ast.Constant(str(text)) if text.isupper():
                words.add(text)
            case ast.Constant(str(text)) if "@cuda.jit" in text:  # A script for a new process.
                words.add("numba.cuda.jit")
            case ast.Import() | ast.ImportFrom():
                words.update(origin for _, origin in _imports(node))

    use(*used)
    for name in (*used, "@", "setUp", "setUpClass", "setup_method"):
        use_member(name)
    return words


def words_of(item: pytest.Function) -> set[str]:
    """The words of a test, of its class's parameters and of its fixtures, and its module's name."""
    classes = [owner.__name__ for owner in item.cls.__mro__] if item.cls else []
    made_by, inner, _ = item.function.__qualname__.partition(".<locals>")
    used = [item.originalname, *item.fixturenames, *([made_by] if inner else [])]
    return _words(item.path, classes, *used) | {item.module.__name__}


def first_match(patterns: dict[str, str], words: set[str]) -> str | None:
    """The key of the first pattern that one of the words matches."""
    for key, pattern in patterns.items():
        if any(re.fullmatch(pattern, word, re.VERBOSE) for word in words):
            return key
    return None


# Running a test


def run_statements(module: ModuleType) -> Iterator[tuple[ast.stmt, Exception]]:
    """Run a module's file so that one error stops no other statement. Yields those that fail."""
    for statement in ast.parse(Path(module.__file__).read_bytes()).body:
        parts = [statement]
        if isinstance(statement, ast.ImportFrom):
            parts = [
                ast.copy_location(ast.ImportFrom(statement.module, [name], statement.level), name)
                for name in statement.names
            ]
        for part in parts:
            try:
                exec(compile(ast.Module([part], []), module.__file__, "exec"), vars(module))
            except Exception as error:
                yield part, error


@contextlib.contextmanager
def cpu_limit() -> Iterator[None]:
    signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail(f"Over {CPU_SECONDS} s of CPU time"))
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def is_skipped(report: pytest.TestReport) -> bool:
    """Whether a test's own authors skip it here, or expect it to fail."""
    passed_by_surprise = re.search(r"Unexpected success|\[XPASS", str(report.longrepr))
    return report.skipped or hasattr(report, "wasxfail") or bool(passed_by_surprise)


def failure_message(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else str(report.longrepr)


def short(message: str) -> str:
    """The first line of an error, without what differs from one kernel to the next."""
    line = message.strip().partition("\n")[0].removeprefix("gpulab.errors.")
    return re.sub(r"\w+\.py, line \d+:?|0x[0-9a-f]+", "", line)[:200]
