"""Names for cells that a student would recognise. They never see a cell's id."""

import re
from collections import Counter
from typing import NamedTuple

from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_solution, is_task

from gpulab.grading.classroom.steps.reading import grade_id


class CellTitle(NamedTuple):
    task: str
    """The heading above the cell. Empty if there is none."""
    part: str
    """Such as "check 2"."""

    def __str__(self) -> str:
        return f"{self.part} in “{self.task}”" if self.task else self.part


def titles(nb: NotebookNode) -> dict[str, CellTitle]:
    """By id. A restored submission carries its exercise's, since a student can edit headings."""
    if "titles" in nb.metadata:
        return {name: CellTitle(*title) for name, title in nb.metadata.titles.items()}
    found, task = {}, ""
    seen: Counter[tuple[str, str]] = Counter()
    for cell in nb.cells:
        task = heading(cell, "#{1,2}") or task
        if name := grade_id(cell):
            role = _role(cell)
            seen[task, role] += 1
            numbered = role == "check" or seen[task, role] > 1
            found[name] = CellTitle(
                task, f"{role} {seen[task, role]}" if numbered else f"the {role}"
            )
    return found


def cell_name(nb: NotebookNode, index: int) -> str:
    """What a note calls the cell."""
    return str(titles(nb).get(grade_id(nb.cells[index]) or "", f"cell {index + 1}"))


def heading(cell: NotebookNode, hashes: str) -> str | None:
    """The heading that a Markdown cell starts with, if its level fits the pattern `hashes`."""
    found = cell.cell_type == "markdown" and re.match(rf"\s*{hashes} +(.+)", cell.source)
    return found[1].replace("`", "").strip() if found else None


def _role(cell: NotebookNode) -> str:
    if is_solution(cell) or is_task(cell):
        return "answer"
    if is_grade(cell):
        return "check"
    return "set-up" if cell.cell_type == "code" else "text"
