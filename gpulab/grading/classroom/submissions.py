"""Chooses the notebook to grade for each student and exercise, and notes every other file."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from nbformat import NotebookNode

from gpulab.grading.classroom.naming import Student, StudentFile, student_files
from gpulab.grading.classroom.steps.reading import grade_id
from gpulab.grading.classroom.uploads import Upload

_ENOUGH_ALIKE = 0.25
_NOTES_AT_MOST = 10


@dataclass(frozen=True)
class Submission:
    """What one student handed in for one exercise."""

    student: Student
    exercise: str
    """Empty where nothing shows which was meant."""
    notebook: NotebookNode | None
    file: str = ""
    late: bool = False
    notes: list[str] = field(default_factory=list)
    broken: bool = False


class ExerciseMatcher:
    """Tells which exercise a notebook is. It goes by contents, since files get renamed."""

    def __init__(self, exercises: dict[str, NotebookNode]) -> None:
        self.names = list(exercises)
        self._marks = {name: _marks(nb) for name, nb in exercises.items()}
        self._blanks = {name: _code(nb) for name, nb in exercises.items()}
        # The imports at the top of every exercise say nothing about which one this is.
        seen = Counter(mark for marks in self._marks.values() for mark in marks)
        self._own = {
            name: {mark for mark in marks if seen[mark] == 1} or marks
            for name, marks in self._marks.items()
        }

    def by_content(self, nb: NotebookNode | None) -> str | None:
        marks = set() if nb is None else _marks(nb)
        shares = {name: len(marks & own) / max(len(own), 1) for name, own in self._own.items()}
        best = max(shares, key=shares.__getitem__)
        return best if shares[best] >= _ENOUGH_ALIKE else None

    def by_name(self, upload: Upload) -> str | None:
        return max((name for name in self.names if name in upload.name), key=len, default=None)

    def attempted(self, nb: NotebookNode, name: str) -> bool:
        return bool(_code(nb) - self._blanks[name])


def _code(nb: NotebookNode) -> set[str]:
    return {cell.source.strip() for cell in nb.cells if cell.cell_type == "code"} - {""}


def _marks(nb: NotebookNode) -> set[str]:
    lines = {line.strip() for cell in nb.cells for line in cell.source.splitlines()}
    return (lines | {grade_id(cell) or "" for cell in nb.cells}) - {""}


def submissions(
    uploads: list[Upload], exercises: dict[str, NotebookNode], only: str | None
) -> tuple[list[Submission], list[Upload]]:
    """At least one submission for every student, in order; and the files that are nobody's."""
    matcher = ExerciseMatcher(exercises)
    by_student: dict[Student, list[StudentFile]] = defaultdict(list)
    strays = []
    for file in student_files(uploads, matcher.names):
        if file.student is not None:
            by_student[file.student].append(file)
        elif not file.routine:
            strays.append(file.upload)
    found = [
        submission
        for student in sorted(by_student)
        for submission in _of_student(student, by_student[student], matcher, only)
    ]
    return found, strays


def _of_student(
    student: Student, files: list[StudentFile], matcher: ExerciseMatcher, only: str | None
) -> list[Submission]:
    attempts: dict[str, list[StudentFile]] = defaultdict(list)
    notes = []
    for file in files:
        upload = file.upload
        name = matcher.by_content(upload.notebook) or matcher.by_name(upload)
        if name and only in (None, name) and (upload.notebook is not None or upload.fault):
            attempts[name].append(file)
        elif not file.routine and not _is_checkpoint(upload):
            notes.append(f"Not graded: {upload.name}, as {_why_not(upload, name)}.")
    if not attempts:
        broken = any(file.upload.fault for file in files)
        notes = _few(notes) or ["Nothing was handed in."]
        late = any(file.late for file in files)
        return [Submission(student, only or "", None, late=late, notes=notes, broken=broken)]
    return [_choose(student, name, attempts[name], matcher, notes) for name in sorted(attempts)]


def _why_not(upload: Upload, exercise: str | None) -> str:
    if upload.notebook is None:
        return upload.fault or "it is not a notebook"
    return f"it is exercise {exercise}" if exercise else "it is none of the exercises"


def _choose(
    student: Student,
    name: str,
    attempts: list[StudentFile],
    matcher: ExerciseMatcher,
    notes: list[str],
) -> Submission:
    """The latest attempt that can be read and has some work in it."""

    def rank(file: StudentFile) -> tuple[object, ...]:
        upload = file.upload
        copy = re.search(r"(?: ?\((\d+)\)|-(?:Copy)?(\d{1,2}))\.ipynb$", upload.name)
        return (
            upload.notebook is not None,
            matcher.by_content(upload.notebook) == name,
            upload.notebook is not None and matcher.attempted(upload.notebook, name),
            not _is_checkpoint(upload),
            file.order,
            int(copy[1] or copy[2]) if copy else 0,
            upload.modified,
            upload.name,
        )

    best, *others = sorted(attempts, key=rank, reverse=True)
    upload = best.upload
    own = [f"Not graded: {upload.name}, as {upload.fault}."] if upload.fault else []
    if upload.notebook is not None and matcher.by_content(upload.notebook) is None:
        own.append(
            f"{upload.name} has the exercise's name but few of its cells. If it is the lesson, "
            "ask for the notebook from the exercises folder."
        )
    if _is_checkpoint(upload):
        own.append("Graded from Jupyter's checkpoint, as no better copy was handed in.")
    own += [
        f"Not graded: {other.name}, as {other.fault or 'another copy was preferred'}."
        for other in (file.upload for file in others)
        if not _is_checkpoint(other)
    ]
    told = _few(own + notes)
    return Submission(
        student, name, upload.notebook, upload.name, best.late, told, bool(upload.fault)
    )


def _is_checkpoint(upload: Upload) -> bool:
    return ".ipynb_checkpoints" in upload.parts


def _few(notes: list[str]) -> list[str]:
    more = len(notes) - _NOTES_AT_MOST
    return notes if more <= 0 else [*notes[:_NOTES_AT_MOST], f"Not graded: {more} more files."]
