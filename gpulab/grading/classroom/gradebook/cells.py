"""Brings an exercise's cells up to date in a gradebook that already has marks for them.

nbgrader refuses to add or remove a cell once there are submissions, but a mended check may.
"""

from nbgrader import api

from gpulab.grading.classroom.gradebook.store import ClassBook, Entry, add_missing_marks, by_hand
from gpulab.grading.classroom.statuses import PENDING

_GRADED = ("max_score", "cell_type")
_COLUMNS = {
    "grade_cells": _GRADED,
    "task_cells": _GRADED,
    "solution_cells": (),
    "source_cells": ("cell_type", "locked", "source", "checksum"),
}


def add_exercise(book: ClassBook, exercise: str, notebook_name: str) -> api.Notebook:
    book.update_or_create_assignment(exercise)
    return book.add_notebook(notebook_name, exercise)


def copy_cells(fresh: api.Notebook, book: ClassBook) -> None:
    """Make the book's cells those of `fresh`, which is a notebook in another database."""
    exercise = fresh.assignment.name
    notebook = book.exercise(exercise) or add_exercise(book, exercise, fresh.name)
    notebook.kernelspec, before = fresh.kernelspec, _worth(notebook)
    gone: list[api.BaseCell] = []
    for kind, columns in _COLUMNS.items():
        present = {cell.name: cell for cell in getattr(notebook, kind)}
        for cell in getattr(fresh, kind):
            values = {column: getattr(cell, column) for column in columns}
            if cell.name not in present:
                book.db.add(type(cell)(name=cell.name, notebook_id=notebook.id, **values))
            elif own := present.pop(cell.name):
                for column, value in values.items():
                    setattr(own, column, value)
        gone += present.values()
    book.db.flush()
    book.db.expire_all()
    reweighted = {name for name, _ in _worth(fresh).items() ^ before.items()}
    for marks in notebook.submissions:
        _follow(Entry(book, marks.student.id, exercise), marks, gone, reweighted)
    for cell in gone:
        book.db.delete(cell)
    book.db.commit()


def _worth(notebook: api.Notebook) -> dict[str, float]:
    return {cell.name: cell.max_score for cell in notebook.grade_cells + notebook.task_cells}


def _follow(
    entry: Entry, marks: api.SubmittedNotebook, gone: list[api.BaseCell], reweighted: set[str]
) -> None:
    """Fit one submission to the new cells. What a person gave for a cell that goes is moved."""
    add_missing_marks(marks)
    entry.book.db.flush()
    kept = [grade for grade in marks.grades if grade.cell not in gone]
    for grade in kept:
        if grade.cell.name in reweighted and grade.manual_score is not None:
            entry.flag(grade)
    for grade in [grade for grade in marks.grades if grade.cell in gone]:
        if by_hand(grade) and kept:
            given = (
                0 if grade.manual_score is None else grade.manual_score - (grade.auto_score or 0)
            )
            kept[-1].extra_credit = (kept[-1].extra_credit or 0) + given + (grade.extra_credit or 0)
            entry.flag(kept[-1])
        entry.book.db.delete(grade)
    for comment in [comment for comment in marks.comments if comment.cell in gone]:
        if comment.manual_comment:
            typed = entry.record.typed
            joined = f"{typed.get('comment', '')} {comment.manual_comment}".strip()
            entry.update(typed=typed | {"comment": joined})
        entry.book.db.delete(comment)
    if reweighted and not entry.record.status:
        entry.update(status=PENDING)
