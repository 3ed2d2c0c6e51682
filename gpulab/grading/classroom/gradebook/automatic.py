"""Saves what the autograder found. It never writes a column that a person fills in."""

from nbgrader import api

from gpulab.grading.classroom.gradebook.store import Entry, by_hand, points

Scores = dict[str, float | None]


def save_scores(entry: Entry, scores: Scores, comments: dict[str, str | None]) -> None:
    """A person's mark stays, and is flagged for another look if the automatic one has moved."""
    marks = entry.create()
    assert marks
    for grade in marks.grades:
        moved, grade.auto_score = grade.auto_score != scores[grade.name], scores[grade.name]
        if not by_hand(grade):
            grade.needs_manual_grade = grade.auto_score is None
        elif moved and grade.manual_score not in (None, grade.auto_score):
            entry.flag(grade)
    for comment in marks.comments:
        comment.auto_comment = comments[comment.name]


def set_aside(submissions: list[api.SubmittedNotebook], solution: Scores) -> None:
    """Where both the solution and a student fell short on a check, leave it for a person."""
    for grade in (grade for marks in submissions for grade in marks.grades):
        scores = (grade.auto_score, solution.get(grade.name))
        if all(score is not None and score < grade.cell.max_score for score in scores):
            grade.auto_score = None
            grade.needs_manual_grade = points(grade) is None
