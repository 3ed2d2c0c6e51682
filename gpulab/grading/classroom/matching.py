"""Tells which exercise or lesson a notebook is. It goes by contents, since files get renamed."""

from collections import Counter

from nbformat import NotebookNode
from nbgrader.utils import is_solution

from gpulab.grading.classroom.steps.reading import grade_id
from gpulab.grading.classroom.uploads import Upload

_ENOUGH_ALIKE = 0.25

Notebooks = dict[str, NotebookNode]


class ExerciseMatcher:
    """Compares a notebook with the course's blank exercises, and with its lessons."""

    def __init__(self, exercises: Notebooks, lessons: Notebooks | None = None) -> None:
        self.names = list(exercises)
        self._blanks = exercises
        self._exercises = _own_marks(exercises, set())
        shared = {mark for nb in exercises.values() for mark in _marks(nb)}
        self._lessons = _own_marks(lessons or {}, shared)

    def by_content(self, nb: NotebookNode | None) -> str | None:
        return _most_alike(nb, self._exercises)

    def by_name(self, upload: Upload) -> str | None:
        return max((name for name in self.names if name in upload.name), key=len, default=None)

    def lesson(self, nb: NotebookNode | None) -> str | None:
        """The lesson that it is, unless an exercise has been copied into it."""
        return None if self.by_content(nb) else _most_alike(nb, self._lessons)

    def attempted(self, nb: NotebookNode, name: str) -> bool:
        return bool(_code(nb) - _code(self._blanks[name])) or self.answers(nb, name) > 0

    def answers(self, nb: NotebookNode, name: str) -> int:
        """How many of the exercise's answer cells have been changed."""
        blanks = filter(is_solution, self._blanks[name].cells)
        given = {grade_id(cell): cell.source.split() for cell in nb.cells}
        return sum(given.get(grade_id(cell)) not in (None, cell.source.split()) for cell in blanks)


def _own_marks(notebooks: Notebooks, shared: set[str]) -> dict[str, set[str]]:
    """The imports at the top of every notebook say nothing about which one this is."""
    marks = {name: _marks(nb) - shared for name, nb in notebooks.items()}
    seen = Counter(mark for each in marks.values() for mark in each)
    return {name: {m for m in each if seen[m] == 1} or each for name, each in marks.items()}


def _most_alike(nb: NotebookNode | None, known: dict[str, set[str]]) -> str | None:
    marks = set() if nb is None else _marks(nb)
    shares = {name: len(marks & own) / max(len(own), 1) for name, own in known.items()}
    alike = [name for name, share in shares.items() if share >= _ENOUGH_ALIKE]
    return max(alike, key=shares.__getitem__, default=None)


def _code(nb: NotebookNode) -> set[str]:
    return {cell.source.strip() for cell in nb.cells if cell.cell_type == "code"} - {""}


def _marks(nb: NotebookNode) -> set[str]:
    lines = {line.strip() for cell in nb.cells for line in cell.source.splitlines()}
    return (lines | {grade_id(cell) or "" for cell in nb.cells}) - {""}
