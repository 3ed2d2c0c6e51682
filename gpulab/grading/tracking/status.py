"""How far a learner is with each task, from the recorded attempts and the code as it is now."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from gpulab.grading.definitions import fingerprint
from gpulab.grading.saved_notebook import SavedNotebook, notebooks_in
from gpulab.grading.tracking.attempts import Attempt, read_attempts
from gpulab.grading.tracking.session import NotebookSession


class CheckStatus(Enum):
    """Of a check or a task. A task has the first status that any of its checks has."""

    FAILED = auto()
    CHANGED = auto()
    UNCHECKED = auto()
    UNSAVED = auto()
    """It passed with code that the notebook's file does not have."""
    PASSED = auto()


@dataclass(frozen=True)
class TaskProgress:
    title: str
    checks: tuple[CheckStatus, ...]

    @property
    def status(self) -> CheckStatus:
        return _worst(self.checks)


@dataclass(frozen=True)
class ExerciseProgress:
    title: str
    path: Path
    tasks: tuple[TaskProgress, ...]

    @property
    def passed(self) -> int:
        return sum(task.status is CheckStatus.PASSED for task in self.tasks)


def course_folder(start: Path) -> Path | None:
    """The nearest folder, from `start` upward, that has exercises in it."""
    above = (start, *start.parents)
    return next((folder for folder in above if any(folder.glob("exercises/*/*.ipynb"))), None)


def course_progress(course: Path) -> list[ExerciseProgress]:
    folders = sorted(course.glob("exercises/[!.]*/"))
    return [progress for folder in folders if (progress := exercise_progress(folder))]


def exercise_progress(
    folder: Path, session: NotebookSession | None = None
) -> ExerciseProgress | None:
    """The progress in `folder`'s exercise. `session` is the notebook's own, if it is asking."""
    if not (notebooks := notebooks_in(folder)):
        return None
    attempts = read_attempts(folder)
    notebook = _in_use(notebooks, attempts, session)
    tasks = []
    for title, cells in notebook.tasks.items():
        checks = (
            _worst(tuple(_status(test, notebook, attempts, session) for test in cell.tests))
            for cell in cells
        )
        tasks.append(TaskProgress(title, tuple(checks)))
    return ExerciseProgress(notebook.title, notebook.path, tuple(tasks))


def _in_use(
    notebooks: list[SavedNotebook], attempts: list[Attempt], session: NotebookSession | None
) -> SavedNotebook:
    """Of several copies, the one that is running, or else the latest with checked work in it."""

    def rank(notebook: SavedNotebook) -> tuple[bool, bool, float]:
        worked = any(notebook.fingerprint(a.test) == a.fingerprint for a in attempts if a.passed)
        return bool(session and session.runs(notebook.path)), worked, notebook.saved_at

    return max(notebooks, key=rank) if len(notebooks) > 1 else notebooks[0]


def _status(
    test: str, notebook: SavedNotebook, attempts: list[Attempt], session: NotebookSession | None
) -> CheckStatus:
    """The status of the newest code that is known: it may have been run, checked or saved."""
    by_code = {attempt.fingerprint: attempt for attempt in attempts if attempt.test == test}
    if not by_code:
        return CheckStatus.UNCHECKED
    saved = running = notebook.fingerprint(test)
    if session:
        running = fingerprint(test, session.lookup(notebook, test))
    if running != saved:
        attempt = by_code.get(running)
        if attempt is None or attempt.time > notebook.saved_at:
            return _verdict(attempt)
    *_, latest = by_code.values()
    if latest.fingerprint != saved and latest.time > notebook.saved_at:
        return CheckStatus.UNSAVED if latest.passed else CheckStatus.FAILED
    return _verdict(by_code.get(saved))


def _verdict(attempt: Attempt | None) -> CheckStatus:
    if attempt is None:
        return CheckStatus.CHANGED
    return CheckStatus.PASSED if attempt.passed else CheckStatus.FAILED


def _worst(statuses: tuple[CheckStatus, ...]) -> CheckStatus:
    return min(statuses, key=lambda status: status.value)
