"""In an exercise, `numba.cuda` means `gpulab.cuda`, since a check can watch no other GPU."""

import ast
import importlib
import sys
from types import ModuleType

_STAND_IN = "numba_stand_in"


class RedirectNumba(ast.NodeTransformer):
    """Rewrites a cell's imports. Whatever gpulab lacks still comes from Numba."""

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [ast.copy_location(_import(alias), node) for alias in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | list[ast.stmt]:
        if node.level or not node.module or node.module.partition(".")[0] != "numba":
            return node
        homes = ((_home(node.module, alias.name), alias) for alias in node.names)
        return [ast.copy_location(ast.ImportFrom(home, [alias], 0), node) for home, alias in homes]


def redirect_imported(names: dict[str, object]) -> None:
    """The same, for modules that were imported before the exercise was set up."""
    for theirs, ours in (("numba", f"{__package__}.{_STAND_IN}"), ("numba.cuda", "gpulab.cuda")):
        for name, value in names.items():
            if theirs in sys.modules and value is sys.modules[theirs]:
                names[name] = importlib.import_module(ours)


def _import(alias: ast.alias) -> ast.stmt:
    if alias.name == "numba" or (_ours(alias.name) and not alias.asname):
        stand_in = ast.alias(_STAND_IN, alias.asname or "numba")
        return ast.ImportFrom(__package__, [stand_in], 0)
    ours = _ours(alias.name)
    return ast.Import([ast.alias(ours.__name__, alias.asname) if ours else alias])


def _home(module: str, name: str) -> str:
    """Where `from module import name` should look."""
    if (module, name) == ("numba", "cuda"):
        return "gpulab"
    ours = _ours(module)
    return ours.__name__ if ours and (name == "*" or hasattr(ours, name)) else module


def _ours(module: str) -> ModuleType | None:
    """gpulab's module for `numba.cuda`, or for a module within it."""
    if not f"{module}.".startswith("numba.cuda."):
        return None
    try:
        return importlib.import_module(module.replace("numba", "gpulab", 1))
    except ImportError:
        return None
