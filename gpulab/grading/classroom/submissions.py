"""Chooses the notebook to grade for each student and exercise, and notes every other file."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from nbformat import NotebookNode

from gpulab.grading.classroom.matching import ExerciseMatcher
from gpulab.grading.classroom.naming import Student, StudentFile, student_files
from gpulab.grading.classroom.statuses import NO_NOTEBOOK, PENDING, UNREADABLE, WRONG_FILE
from gpulab.grading.classroom.uploads import Upload

_NOTES_AT_MOST = 10
_SAME_TIME_SECONDS = 120
"""Files that were copied or downloaded together have times this close, which tell nothing."""
_BACKUP = re.compile(r"(?i)(?<![a-z])(copy|backup|bak|old|orig|original|draft)(?![a-z])")
_COPY_NUMBER = re.compile(r"(?:\((\d+)\)|-(\d{1,2}))\.ipynb$")


@dataclass(frozen=True)
class Submission:
    """What one student handed in for one exercise."""

    student: Student
    exercise: str
    """Empty where nothing shows which was meant."""
    notebook: NotebookNode | None
    status: str = PENDING
    file: str = ""
    late: bool = False
    handed_in: datetime | None = None
    notes: list[str] = field(default_factory=list)


def submissions(
    uploads: list[Upload], matcher: ExerciseMatcher, only: str | None, known: Collection[str] = ()
) -> tuple[list[Submission], list[Upload]]:
    """At least one submission for every student, in order; and the files that are nobody's."""
    by_student: dict[Student, list[StudentFile]] = defaultdict(list)
    strays = []
    for file in student_files(uploads, matcher.names, known):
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
    notes, lessons = [], []
    for file in files:
        upload = file.upload
        name = matcher.by_content(upload.notebook) or matcher.by_name(upload)
        lesson = matcher.lesson(upload.notebook)
        usable = not lesson and (upload.notebook is not None or upload.fault)
        if name and only in (None, name) and usable:
            attempts[name].append(file)
        elif not file.routine and not _is_checkpoint(file):
            notes.append(f"Not graded: {upload.name}, as {_why_not(upload, name, lesson)}.")
            lessons += [lesson] if lesson else []
    if attempts:
        return [_choose(student, name, attempts[name], matcher, notes) for name in sorted(attempts)]
    broken = any(file.upload.fault for file in files)
    status = WRONG_FILE if lessons else UNREADABLE if broken else NO_NOTEBOOK
    late, notes = any(file.late for file in files), _few(notes) or ["Nothing was handed in."]
    return [Submission(student, only or "", None, status, late=late, notes=notes)]


def _why_not(upload: Upload, exercise: str | None, lesson: str | None) -> str:
    if upload.notebook is None:
        return upload.fault or "it is not a notebook"
    if lesson:
        return f"it is the lesson {lesson}, and not a notebook from the exercises folder"
    return f"it is exercise {exercise}" if exercise else "it is none of the exercises"


def _choose(
    student: Student,
    name: str,
    attempts: list[StudentFile],
    matcher: ExerciseMatcher,
    notes: list[str],
) -> Submission:
    best = _latest_copy(_last_attempt(attempts, name, matcher), name, matcher)
    upload = best.upload
    own = _doubts(best, name, matcher) + [
        f"Not graded: {file.upload.name}, as {file.upload.fault or 'another copy was preferred'}."
        for file in attempts
        if file is not best and not _is_checkpoint(file)
    ]
    status, told = UNREADABLE if upload.fault else PENDING, _few(own + notes)
    return Submission(
        student, name, upload.notebook, status, upload.name, best.late, best.handed_in, told
    )


def _last_attempt(
    files: list[StudentFile], name: str, matcher: ExerciseMatcher
) -> list[StudentFile]:
    """The files of the last attempt that can be read and has some work in it."""

    def rank(file: StudentFile) -> tuple[bool, bool, bool, bool, datetime]:
        nb = file.upload.notebook
        return (
            nb is not None,
            matcher.by_content(nb) == name,
            nb is not None and matcher.attempted(nb, name),
            not _is_checkpoint(file),
            file.handed_in or datetime.min,
        )

    best = max(map(rank, files))
    return [file for file in files if rank(file) == best]


def _latest_copy(files: list[StudentFile], name: str, matcher: ExerciseMatcher) -> StudentFile:
    """The newest. Where the times do not tell, the one with most answers, and then by name."""

    def answers(file: StudentFile) -> int:
        return matcher.answers(file.upload.notebook, name) if file.upload.notebook else 0

    def by_name(file: StudentFile) -> tuple[bool, int, int, float, str]:
        number = _COPY_NUMBER.search(file.upload.name)
        copy = int(number[1] or number[2]) if number else 0
        return not _is_backup(file), file.file_id, copy, file.upload.modified, file.upload.name

    # Copying an old backup gives it a new time.
    most = max(map(answers, files))
    files = [file for file in files if not _is_backup(file) or answers(file) == most]
    newest = max(file.upload.modified for file in files)
    files = [file for file in files if file.upload.modified >= newest - _SAME_TIME_SECONDS]
    return max(files, key=lambda file: (answers(file), by_name(file)))


def _doubts(file: StudentFile, name: str, matcher: ExerciseMatcher) -> list[str]:
    """Why the chosen file may not be the one that the student meant."""
    upload = file.upload
    if upload.notebook is None:
        return [f"Not graded: {upload.name}, as {upload.fault}."]
    if matcher.by_content(upload.notebook) is None:
        return [f"{upload.name} has the exercise's name but few of its cells."]
    if not matcher.attempted(upload.notebook, name):
        return [f"{upload.name} is the exercise as it was handed out. Was the work saved?"]
    if _is_checkpoint(file):
        return ["Graded from Jupyter's checkpoint, as no better copy was handed in."]
    return []


def _is_backup(file: StudentFile) -> bool:
    return bool(_BACKUP.search("/".join(file.upload.parts[-2:])))


def _is_checkpoint(file: StudentFile) -> bool:
    return ".ipynb_checkpoints" in file.upload.parts


def _few(notes: list[str]) -> list[str]:
    more = len(notes) - _NOTES_AT_MOST
    return notes if more <= 0 else [*notes[:_NOTES_AT_MOST], f"Not graded: {more} more files."]
