"""Takes a download into a class: each notebook goes to its student's place in `submitted/`."""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from nbformat import NotebookNode

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.course import generate
from gpulab.grading.classroom.folder import GradesFolder, write
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry, by_hand
from gpulab.grading.classroom.layout import SUBMITTED, notebook_in
from gpulab.grading.classroom.matching import ExerciseMatcher, Notebooks
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.platforms import MOODLE
from gpulab.grading.classroom.steps.reading import read_notebook
from gpulab.grading.classroom.submissions import Submission, submissions
from gpulab.grading.classroom.uploads import TIMESTAMP_FILE, Upload, uploads


@dataclass(frozen=True)
class Download:
    """What a folder or a zip holds."""

    path: Path
    submissions: list[Submission]
    strays: list[Upload]

    @property
    def exercises(self) -> list[str]:
        return sorted({submission.exercise for submission in self.submissions} - {""})

    @cached_property
    def assigned(self) -> list[str]:
        """Its exercises, without any that a few students sent to this assignment by mistake.

        A platform's download is of one assignment. That asked for the commonest exercise, and for
        any other that at least half of its senders sent too.
        """
        senders = defaultdict(set)
        for each in self.submissions:
            if each.exercise and each.student.platform:
                senders[each.exercise].add(each.student)
        most = max(map(len, senders.values()), default=0)
        commonest = [students for students in senders.values() if len(students) == most]
        return [
            name
            for name in self.exercises
            if name not in senders or any(2 * len(senders[name] & s) >= most for s in commonest)
        ]

    def is_misplaced(self, submission: Submission) -> bool:
        return submission.exercise not in ("", *self.assigned)


def course_matcher(course: Path, names: list[str], lessons: Path, scratch: Path) -> ExerciseMatcher:
    folder = generate(course, names, scratch)
    blanks = {name: read_notebook(notebook_in(folder / name).read_bytes()) for name in names}
    taught = [upload for upload in uploads(lessons) if len(upload.parts) == 1]
    by_name: Notebooks = {Path(u.name).stem: u.notebook for u in taught if u.notebook is not None}
    return ExerciseMatcher(blanks, by_name)


def read_download(path: Path, matcher: ExerciseMatcher, only: str | None, root: Path) -> Download:
    """`root` is the class's folder, which need not exist yet."""
    known = {student.name for student in (root / SUBMITTED).glob("*")}
    download = Download(path, *submissions(uploads(path), matcher, only, known))
    if not download.submissions:
        raise GpuLabError(
            f"{path} has no submissions. Give each student a folder in it, or name a zip from "
            "Canvas, Moodle, Blackboard or Brightspace."
        )
    if len(download.assigned) != 1:
        return download
    # It is then plain what those who sent nothing usable were set.
    [assigned] = download.assigned
    named = [replace(each, exercise=each.exercise or assigned) for each in download.submissions]
    return replace(download, submissions=named)


def receive(download: Download, folder: GradesFolder, book: ClassBook) -> list[str]:
    """Returns a warning for each submission that leaves an earlier one in place."""
    warnings = []
    names = Counter(student.name for student in {each.student for each in download.submissions})
    known = book.named_students()
    migrated = {(e.exercise, e.record.file): e for e in book.entries() if e.record.report}
    taken: dict[str, Student] = {}
    for submission in download.submissions:
        student = submission.student
        free = {key: each for key, each in known.items() if taken.get(key, student) == student}
        key = _identify(submission, free, book, names[student.name] == 1) or book.enrol(student)
        entry, taken[key] = Entry(book, key, submission.exercise), student
        known.setdefault(key, student)
        if old := migrated.get((submission.exercise, submission.file)):
            _take_over(old, entry)
        if why := _stays(submission, entry, download):
            warnings += [f"{student.name}: {why}"] if submission.file else []
        else:
            _store(submission, entry, download, folder)
        book.db.commit()
    return warnings


def _identify(
    submission: Submission, known: dict[str, Student], book: ClassBook, only_so_named: bool
) -> str | None:
    """The student whom the class already has. Moodle's numbers change with each assignment."""
    new = submission.student
    lasting = new.id and new.platform != MOODLE

    def could_be(key: str, old: Student) -> bool:
        this_time = Entry(book, key, submission.exercise).record.id
        numbers = {new.id, old.id if lasting else this_time} - {""}
        return len(numbers) < 2

    same = [key for key, old in known.items() if old == new]
    if lasting:
        same += [k for k, old in known.items() if (old.id, old.platform) == (new.id, new.platform)]
    same += [key for key in known if key == new.name and not new.id]
    alike = [key for key, old in known.items() if old.name == new.name and could_be(key, old)]
    if new.platform == MOODLE:
        same += [k for k in alike if Entry(book, k, submission.exercise).record.id == new.id]
    if same or (only_so_named and len(alike) == 1):
        return (same or alike)[0]
    return None


def _take_over(old: Entry, new: Entry) -> None:
    """gpulab 0.1.0 took some files for the wrong student's. Their marks go with them."""
    if old.student != new.student and new.marks is None and (marks := old.marks):
        new.update(**vars(old.record))
        marks.assignment.student_id = new.student
        old.remove()
        if not any(entry.student == old.student for entry in old.book.entries()):
            old.book.remove_student(old.student)


def _stays(submission: Submission, entry: Entry, download: Download) -> str | None:
    """Why the class keeps the notebook that it has, if it does."""
    record, marks = entry.record, entry.marks
    if marks is None or not (record.received or record.report or marks.assignment.timestamp):
        return None
    if submission.notebook is None:
        return f"{submission.file} cannot be read, so the notebook from before stays."
    if download.is_misplaced(submission) and submission.file != record.file:
        return (
            f"{submission.file} is {entry.exercise}, sent in for another exercise, so "
            f"{record.file} stays. To take it instead, add --exercise {entry.exercise}."
        )
    if record.download == str(download.path):
        return None
    before, now = marks.assignment.timestamp, submission.handed_in
    replaced = _digest(submission.notebook) in set(record.received) - set(record.received[-1:])
    older = now < before if now and before else replaced
    return f"{submission.file} is older than {record.file}, which stays." if older else None


def _store(submission: Submission, entry: Entry, download: Download, folder: GradesFolder) -> None:
    student, marks = submission.student, entry.create()
    if entry.exercise and not (unplaced := Entry(entry.book, entry.student, "")).record.typed:
        unplaced.remove()
    misplaced = f"It was sent in for {' and '.join(download.assigned)}."
    entry.update(
        name=student.name,
        id=student.id,
        platform=student.platform,
        download=str(download.path),
        file=submission.file,
        late=submission.late,
        notes=submission.notes + [misplaced] * download.is_misplaced(submission),
    )
    if marks is None or submission.notebook is None:
        entry.update(status=submission.status)
    else:
        _store_notebook(submission.notebook, submission.handed_in, entry, folder.submitted(entry))


def _store_notebook(
    notebook: NotebookNode, handed_in: datetime | None, entry: Entry, path: Path
) -> None:
    marks, received, digest = entry.marks, entry.record.received, _digest(notebook)
    assert marks
    if not path.exists() or _digest(read_notebook(path.read_bytes())) != digest:
        write(path, json.dumps(notebook).encode())
    if handed_in:
        write(path.with_name(TIMESTAMP_FILE), f"{handed_in} UTC".encode())
    if received[-1:] != [digest]:
        entry.update(received=[*received, digest])
        for grade in filter(by_hand, marks.grades if received else []):
            entry.flag(grade)
        if received and not handed_in:  # The time on file is another notebook's.
            path.with_name(TIMESTAMP_FILE).unlink(missing_ok=True)
            marks.assignment.timestamp = None


def _digest(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps([cell.source for cell in notebook.cells]).encode()).hexdigest()
