"""Put a submission back into the shape of the exercise, and lose none of the student's code.

nbgrader trusts a cell's metadata to say what it is, and fails where that was copied or lost.
After this step every cell of the exercise is there once, with the exercise's own metadata, and
nbgrader's `OverwriteCells` can add the hidden checks.
"""

import copy
from pathlib import Path

from nbconvert.exporters import ResourcesDict
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import compute_checksum, is_grade, is_locked, is_solution

from gpulab.grading.classroom.layout import notebook_in
from gpulab.grading.classroom.steps.reading import grade_id, new_cell, read_notebook
from gpulab.grading.classroom.steps.titles import titles

Cells = list[NotebookNode]


class RestoreCells(NbGraderPreprocessor):
    def preprocess(
        self, nb: NotebookNode, resources: ResourcesDict
    ) -> tuple[NotebookNode, ResourcesDict]:
        course, names = self.parent.parent.coursedir, resources["nbgrader"]
        folder = course.format_path(course.release_directory, ".", names["assignment"])
        path = Path(folder, f"{names['notebook']}.ipynb")
        if not path.exists():  # The database is older than the notebook's name.
            path = notebook_in(path.parent)
        exercise = read_notebook(path.read_bytes())
        return restore(nb, exercise), resources


def restore(submitted: NotebookNode, exercise: NotebookNode) -> NotebookNode:
    """A new notebook. What had to be mended is listed in its `metadata.notes`."""
    originals = _match(submitted.cells, exercise.cells)
    cells: Cells = []
    placed: dict[str, NotebookNode] = {}
    edited = []
    for index, cell in enumerate(submitted.cells):
        original = originals.get(index)
        if original is not None and is_locked(original):
            if not _same(cell, original):
                if not _as_released(cell):
                    edited.append(grade_id(original))
                if not is_grade(original):  # An import added to a set-up cell is still needed.
                    cells.append(new_cell(cell.cell_type, cell.source))
            cells.append(copy.deepcopy(original))
        elif original is not None and _is_ungraded(original) and _same(cell, original):
            continue
        else:
            cells.append(_adopt(cell, original))
        if original is not None:
            placed[original.id] = cells[-1]
    deleted = _put_back(cells, placed, exercise.cells)
    _put_in_order(cells, [placed[c.id] for c in exercise.cells if grade_id(c) and c.id in placed])
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    named = titles(exercise)
    notes = [
        f"Restored {how}: {', '.join(str(named[name]) for name in names if name)}."
        for how, names in (("edited", edited), ("missing", deleted))
        if names
    ]
    return v4.new_notebook(cells=cells, metadata={"notes": notes, "titles": named})


def _same(cell: NotebookNode, original: NotebookNode) -> bool:
    return cell.cell_type == original.cell_type and cell.source.split() == original.source.split()


def _is_ungraded(cell: NotebookNode) -> bool:
    """Whether the cell is for the learner alone, as a table of progress is."""
    return "ungraded" in cell.metadata.get("tags", [])


def _as_released(cell: NotebookNode) -> bool:
    """Whether the cell fits its own checksum: it is from an earlier release, and not edited."""
    try:
        return bool(cell.metadata["nbgrader"]["checksum"] == compute_checksum(cell))
    except (KeyError, TypeError, ValueError):  # Its metadata is lost or damaged.
        return False


def _match(submitted: Cells, exercise: Cells) -> dict[int, NotebookNode]:
    """Which cell of the exercise each submitted cell is. Copies and added cells are left out."""
    originals: dict[int, NotebookNode] = {}
    for original in exercise:
        name = grade_id(original)
        likeness = {
            index: (name is not None and grade_id(cell) == name, cell.id == original.id, same)
            for index, cell in enumerate(submitted)
            if index not in originals and grade_id(cell) in (name, None)
            for same in [_same(cell, original)]
        }
        claims = [index for index, signs in likeness.items() if any(signs)]
        if claims and is_grade(original):  # The last copy of a check follows the last attempt.
            originals[max(claims, key=lambda index: (likeness[index][0], index))] = original
        elif claims:
            originals[max(claims, key=likeness.__getitem__)] = original
    return originals


def _adopt(cell: NotebookNode, original: NotebookNode | None) -> NotebookNode:
    """The student's text, with none of their metadata: a tag could have a cell skipped."""
    if original is None or not is_solution(original):
        return new_cell(cell.cell_type, cell.source)
    answer = copy.deepcopy(original)
    answer.source = cell.source
    answer.metadata.setdefault("gpulab", {})["released"] = original.source
    return answer


def _put_back(cells: Cells, placed: dict[str, NotebookNode], exercise: Cells) -> list[str | None]:
    """A set-up cell goes in as early as it can, and a check as late, after any added cells."""
    missing = []
    for position, original in enumerate(exercise):
        if original.id in placed or not (is_locked(original) or is_grade(original)):
            continue
        where = {id(cell): index for index, cell in enumerate(cells)}
        found = [where[id(placed[cell.id])] if cell.id in placed else None for cell in exercise]
        if is_grade(original):
            index = next((at for at in found[position:] if at is not None), len(cells))
        else:
            index = next((at + 1 for at in reversed(found[:position]) if at is not None), 0)
        placed[original.id] = copy.deepcopy(original)
        cells.insert(index, placed[original.id])
        missing.append(grade_id(original))
    return missing


def _put_in_order(cells: Cells, as_released: Cells) -> None:
    """Move set-up cells above, and checks below, the answers that they were released around.

    A student runs cells in any order, so their checks pass wherever an answer has been dragged.
    """

    def place(cell: NotebookNode) -> int:
        return next(at for at, each in enumerate(cells) if each is cell)

    for number, cell in reversed([*enumerate(as_released)]):
        if is_locked(cell) and not is_grade(cell):
            cells.insert(min(map(place, as_released[number:])), cells.pop(place(cell)))
    for number, cell in enumerate(as_released):
        if is_locked(cell) and is_grade(cell):
            cells.insert(max(map(place, as_released[: number + 1])), cells.pop(place(cell)))
