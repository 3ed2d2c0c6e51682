"""Sets a person's marks in the columns that Formgrader uses.

A value of None takes the person's mark away. Each function returns why it refused, if it did.
"""

import math

from nbgrader import api

from gpulab.grading.classroom.gradebook import lateness
from gpulab.grading.classroom.gradebook.store import Entry, earned, points

_MOST_DAYS = 1000


def set_check(marks: api.SubmittedNotebook, name: str, score: float | None) -> str | None:
    grade = next((grade for grade in marks.grades if grade.name == name), None)
    if grade is None:
        return "the exercise has no such check"
    if score is not None and score > grade.cell.max_score:
        return f"the check is worth {grade.cell.max_score:g}; give more under adjustment"
    _mark(grade, score)
    return None


def set_adjustment(entry: Entry, marks: api.SubmittedNotebook, extra: float | None) -> str | None:
    """Points on top of the checks', which nbgrader calls extra credit."""
    if not marks.grades:
        return "the exercise has no points"
    for grade in marks.grades:
        grade.extra_credit = None
    if extra:
        # nbgrader counts extra credit only on a cell that has a score.
        grade = max(marks.grades, key=lambda grade: points(grade) is not None)
        grade.extra_credit = round(extra, 4)
        _mark(grade, grade.manual_score if points(grade) is not None else 0)
    return None


def set_total(entry: Entry, marks: api.SubmittedNotebook, score: float | None) -> str | None:
    """A total stays as typed through a regrade, so each check is fixed at its present mark."""
    if score is None:
        for grade in marks.grades:
            _mark(grade, None if grade.auto_score is not None else grade.manual_score)
        return set_adjustment(entry, marks, None)
    penalty = lateness.full_penalty(entry, marks)
    has_score = any(points(grade) is not None for grade in marks.grades)
    if has_score and math.isclose(score, max(earned(marks) - penalty, 0), abs_tol=1e-3):
        return None
    for grade in marks.grades:
        _mark(grade, points(grade) or 0)
    checks = sum(grade.manual_score for grade in marks.grades)
    return set_adjustment(entry, marks, score + penalty - checks)


def set_extension(entry: Entry, marks: api.SubmittedNotebook, days: float | None) -> str | None:
    submission = marks.assignment
    if days and submission.timestamp and not submission.assignment.duedate:
        return "the exercise has no due date; give it one with --due"
    if days and days > _MOST_DAYS:
        return f"it is more than {_MOST_DAYS} days"
    submission.extension = days * lateness.DAY if days else None
    return None


def set_penalty(entry: Entry, marks: api.SubmittedNotebook, penalty: float | None) -> str | None:
    marks.late_submission_penalty = penalty
    entry.update(automatic_penalty=None)
    return None


def _mark(grade: api.Grade, score: float | None) -> None:
    grade.manual_score = score
    grade.needs_manual_grade = points(grade) is None
