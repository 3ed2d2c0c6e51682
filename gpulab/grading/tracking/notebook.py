"""An exercise notebook as it was last saved: its tasks, their checks, and what each cell is."""

import ast
import json
import re
from dataclasses import dataclass
from pathlib import Path

from gpulab.grading.tracking.definitions import Definition, definitions_in, fingerprint, parse_cell


@dataclass(frozen=True)
class CodeCell:
    source: str
    task: str
    """The heading above it."""
    label: str
    """What to call it, such as "the answer cell of task 2"."""
    tests: tuple[str, ...]
    """The names of the functions that it gives to `grading.check`."""
    is_answer: bool


@dataclass(frozen=True)
class SavedNotebook:
    path: Path
    title: str
    saved_at: float
    cells: tuple[CodeCell, ...]

    @property
    def tasks(self) -> dict[str, list[CodeCell]]:
        """The check cells under each heading. A copy of a check counts once, as the last."""
        checks = {cell.tests: cell for cell in self.cells if cell.tests}
        tasks: dict[str, list[CodeCell]] = {}
        for cell in checks.values():
            tasks.setdefault(cell.task, []).append(cell)
        return tasks

    def cells_up_to(self, test: str) -> tuple[CodeCell, ...]:
        """The cells from the top to the check of `test`, or none if there is no such check."""
        last = max((k for k, cell in enumerate(self.cells) if test in cell.tests), default=-1)
        return self.cells[: last + 1]

    def definition(self, name: str, test: str) -> Definition | None:
        """The `name` that the check of `test` would find, in a run from top to bottom."""
        cells = (definitions_in(cell.source) for cell in reversed(self.cells_up_to(test)))
        return next((cell[name] for cell in cells if name in cell), None)

    def cell_defining(self, name: str, test: str) -> CodeCell | None:
        """The first cell with that definition. Later ones may repeat the set-up cell's imports."""
        wanted = self.definition(name, test)
        same = (cell for cell in self.cells if definitions_in(cell.source).get(name) == wanted)
        return next(same) if wanted else None

    def checks_use(self, name: str, test: str) -> bool:
        """Whether the code of a check, down to that of `test`, reads `name`."""
        checks = (definitions_in(cell.source) for cell in self.cells_up_to(test) if cell.tests)
        return any(name in definition.uses for cell in checks for definition in cell.values())

    def answer_cell(self, test: str) -> CodeCell | None:
        """The answer that the check of `test` is about."""
        return next((cell for cell in reversed(self.cells_up_to(test)) if cell.is_answer), None)

    def fingerprint(self, test: str) -> str:
        return fingerprint(test, lambda name: self.definition(name, test))


def notebooks_in(folder: Path) -> list[SavedNotebook]:
    """The exercise notebooks in `folder` that can be read."""
    return [found for path in sorted(folder.glob("*.ipynb")) if (found := read(path))]


def read(path: Path) -> SavedNotebook | None:
    """The notebook at `path`, unless it is damaged or is no exercise."""
    try:
        return _read(path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _read(path: Path) -> SavedNotebook | None:
    saved_at, stored = path.stat().st_mtime, json.loads(path.read_bytes())["cells"]
    title = task = ""
    cells: list[CodeCell] = []
    for cell in stored:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown" and (heading := re.match(r"\s*##? +(.+)", source)):
            task = heading[1].replace("`", "").strip()
            title = title or task
        elif cell["cell_type"] == "code":
            role, tests = cell["metadata"].get("nbgrader", {}), _tests_in(source)
            number = 1 + sum(bool(other.tests) for other in cells if other.task == task)
            place = _place(task) if task != title else ""
            if tests:
                label = f"check {number}{place}"
            elif role.get("solution"):
                label = f"the answer cell{place}"
            elif role.get("locked"):
                label = f"the set-up cell{place or ' at the top'}"
            else:
                first_line = source.strip().partition("\n")[0]
                label = f"the cell that starts `{first_line}`"
            is_answer = bool(role.get("solution"))
            cells.append(CodeCell(source, task or path.stem, label, tests, is_answer))
    if not (any(cell.tests for cell in cells) and any(cell.is_answer for cell in cells)):
        return None
    return SavedNotebook(path, title or path.stem, saved_at, tuple(cells))


def _place(task: str) -> str:
    number = re.match(r"(\d+)\. ", task)
    return f" of task {number[1]}" if number else f" of “{task}”"


def _tests_in(source: str) -> tuple[str, ...]:
    tests = []
    for statement in parse_cell(source).body if "grading.check(" in source else []:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("grading"), "check"), [ast.Name(test)])):
                tests.append(test)
    return tuple(dict.fromkeys(tests))
