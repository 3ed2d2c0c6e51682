"""Rows of a gradebook, made with no grading, for tests of what is made from them."""

from gpulab.grading.classroom.gradebook.store import Record
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.report import CellFeedback, SubmissionReport
from gpulab.grading.classroom.reports.rows import Row


def row(name, score, id="", platform="", exercise="01_first", cells=(), status="graded", **typed):
    """Out of 10."""
    report = SubmissionReport(status, [], list(cells), score, None if score is None else 10)
    record = Record(name, id, platform, typed=typed)
    return Row(f"{name}{id}", Student(name, id), exercise, record, report, {})


def check(task, score, diagnosis=None):
    """Out of 5."""
    return CellFeedback(points=5, score=score, task=task, part="check 1", diagnosis=diagnosis)
