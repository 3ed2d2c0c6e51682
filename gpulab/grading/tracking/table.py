"""`progress`: the tasks that a learner has passed, as a table in a notebook or as text."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from gpulab.grading.tracking.session import current_session
from gpulab.grading.tracking.status import (
    CheckStatus,
    ExerciseProgress,
    TaskProgress,
    course_folder,
    course_progress,
    exercise_progress,
)

DISPLAY_ID = "gpulab-progress"
"""Lets a check redraw the tables that its notebook is showing."""

_MARKS = {
    CheckStatus.PASSED: "✓",
    CheckStatus.FAILED: "✗",
    CheckStatus.CHANGED: "?",
    CheckStatus.UNSAVED: "?",
    CheckStatus.UNCHECKED: "○",
}
_LEGEND = "✓ passed, ✗ not yet, ? changed or not saved since its checks ran, ○ checks still to run."
_NO_EXERCISES = (
    "There are no exercises in or above this folder, so there is no progress to show. "
    "`gpulab lab` opens the whole course."
)


def progress() -> "Progress":
    """Which tasks you have passed: in an exercise, its own; elsewhere, those of the course."""
    session = current_session()
    here = session.folder if session else Path.cwd()
    if exercise := exercise_progress(here, session):
        return Progress([exercise], here, whole_course=False)
    course = course_folder(here)
    return Progress(course_progress(course) if course else [], here, whole_course=True)


@dataclass(frozen=True, repr=False)
class Progress:
    """The tasks of one exercise, or of the course. A notebook shows it; `str` gives it as text."""

    exercises: Sequence[ExerciseProgress]
    folder: Path
    """Where links start from."""
    whole_course: bool

    @property
    def passed(self) -> int:
        return sum(exercise.passed for exercise in self.exercises)

    @property
    def total(self) -> int:
        return sum(len(exercise.tasks) for exercise in self.exercises)

    def __repr__(self) -> str:
        """Never varies, so that a lesson's stored output holds for every learner."""
        return "<Your progress. Print it to see it as text.>"

    def __str__(self) -> str:
        return "\n".join(self._lines()) if self.exercises else _NO_EXERCISES

    def _lines(self) -> Iterator[str]:
        for exercise in self.exercises:
            yield f"{exercise.title}: {exercise.passed} of {len(exercise.tasks)}{_copy(exercise)}"
            if _is_started(exercise) or not self.whole_course:
                width = max(len(task.title) for task in exercise.tasks)
                yield from (f"  {task.title:<{width}}  {_words(task)}" for task in exercise.tasks)
        yield self.summary()

    def summary(self) -> str:
        return f"You have passed {self.passed} of {self.total} tasks."

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.bundle(), raw=True, display_id=DISPLAY_ID)

    def bundle(self) -> dict[str, str]:
        """The output of a notebook cell, by MIME type."""
        return {"text/plain": repr(self), "text/html": self._html()}

    def _html(self) -> str:
        if not self.exercises:
            return f"<p>{_NO_EXERCISES}</p>"
        if self.whole_course:
            rows = [self._exercise_row(exercise) for exercise in self.exercises]
        else:
            tasks = self.exercises[0].tasks
            rows = [(_MARKS[task.status], escape(task.title), _words(task)) for task in tasks]
        body = "".join(
            "<tr>" + "".join(f'<td style="text-align: left">{c}</td>' for c in row) + "</tr>"
            for row in rows
        )
        return (
            f'<p><b>{self.summary()}</b></p><table style="margin-left: 0">{body}</table>'
            f"<p><small>{_LEGEND * self.whole_course} Run this cell again to bring it up to date."
            "</small></p>"
        )

    def _exercise_row(self, exercise: ExerciseProgress) -> tuple[str, str, str]:
        address = quote(Path(os.path.relpath(exercise.path, self.folder)).as_posix())
        marks = (
            f'<span title="{escape(task.title)}: {_words(task)}">{number}&nbsp;'
            f"{_MARKS[task.status]}</span>"
            for number, task in enumerate(exercise.tasks, 1)
        )
        link = f'<a href="{address}">{escape(exercise.title)}</a>{escape(_copy(exercise))}'
        return link, f"{exercise.passed}&nbsp;of&nbsp;{len(exercise.tasks)}", "&emsp;".join(marks)


def _words(task: TaskProgress) -> str:
    passed = task.checks.count(CheckStatus.PASSED) + task.checks.count(CheckStatus.UNSAVED)
    count = f"{passed} of {len(task.checks)} checks passed"
    return {
        CheckStatus.PASSED: "Passed",
        CheckStatus.FAILED: f"Not yet: {count}",
        CheckStatus.CHANGED: "Changed since it was checked: run its cells again",
        CheckStatus.UNSAVED: "Passed with an answer that is not saved: save the notebook",
        CheckStatus.UNCHECKED: f"{count}: run the rest" if passed else "Not checked yet",
    }[task.status]


def _is_started(exercise: ExerciseProgress) -> bool:
    return any(
        check is not CheckStatus.UNCHECKED for task in exercise.tasks for check in task.checks
    )


def _copy(exercise: ExerciseProgress) -> str:
    """Names the file, where it is not the one that the lesson links to."""
    path = exercise.path
    return "" if path.stem == f"exercise_{path.parent.name}" else f" (in {path.name})"
