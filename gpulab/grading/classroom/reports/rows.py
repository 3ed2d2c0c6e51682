"""Reads the whole gradebook into plain rows, from which every report is made."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace

from nbformat import v4

from gpulab.grading.classroom.folder import GradesFolder
from gpulab.grading.classroom.gradebook.marked import marked
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry, Record, by_hand, points
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.report import CellFeedback, SubmissionReport
from gpulab.grading.classroom.statuses import GRADED
from gpulab.grading.classroom.steps.reporting import report
from gpulab.grading.classroom.steps.titles import CellTitle

LOOK_AGAIN = (
    "Marks that were given by hand are kept, but the notebook or a check has since changed."
)


@dataclass(frozen=True)
class Row:
    """One student's submission of one exercise, with all its marks."""

    key: str
    """The student's id in the database."""
    student: Student
    exercise: str
    record: Record
    report: SubmissionReport
    checks: dict[str, float | None]
    """The points for each graded cell, by its name."""
    look_again: bool = False

    @property
    def notes(self) -> list[str]:
        """The student's notes, and one that is for the instructor alone."""
        return self.report.notes + [LOOK_AGAIN] * self.look_again

    @property
    def page(self) -> str:
        return page_name(self.student)


def read_rows(folder: GradesFolder, book: ClassBook) -> list[Row]:
    students = book.named_students()
    rows = [read_row(folder, entry, students[entry.student]) for entry in book.entries()]
    return sorted(rows, key=lambda row: (row.student, row.exercise))


def read_row(folder: GradesFolder, entry: Entry, student: Student) -> Row:
    record, marks = entry.record, entry.marks
    found = marked(_unmarked(folder, entry, record), entry)
    notes = [
        *found.notes,
        *_waiting(found.unmarked),
        *filter(None, [record.failure]),
        *record.notes,
    ]
    found = replace(found, status=record.status or found.status, notes=[*dict.fromkeys(notes)])
    grades = marks.grades if marks and found.score is not None else []
    shown = {str(cell.name): cell.score for cell in found.scored}
    checks = {grade.name: shown.get(grade.name, points(grade)) for grade in grades}
    in_order = {name: checks[name] for name in [*shown, *checks] if name in checks}
    look_again = record.flagged and any(by_hand(g) and g.needs_manual_grade for g in grades)
    return Row(entry.student, student, entry.exercise, record, found, in_order, look_again)


def _unmarked(folder: GradesFolder, entry: Entry, record: Record) -> SubmissionReport:
    if (path := folder.autograded(entry)).is_file():
        return report(v4.reads(path.read_text("utf-8")))
    return SubmissionReport.from_dict(record.report) if record.report else SubmissionReport(GRADED)


def _waiting(cells: list[CellFeedback]) -> list[str]:
    return [
        note.format(", ".join(str(CellTitle(cell.task, cell.part)) for cell in chosen))
        for note, chosen in (
            ("To be marked by hand: {}.", [cell for cell in cells if not cell.broken]),
            ("Broken, and for the instructor to mend: {}.", [c for c in cells if c.broken]),
        )
        if chosen
    ]


def by_student(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.key].append(row)
    return grouped


def maximums(rows: list[Row]) -> dict[str, float]:
    """The points of each exercise that anyone has a score for."""
    found = {row.exercise: row.report.max_score for row in rows if row.report.score is not None}
    return {name: found[name] or 0 for name in sorted(found)}


def total(rows: list[Row]) -> float:
    return sum(row.report.score or 0 for row in rows)


def page_name(student: Student) -> str:
    """Safe on every system, and different for any two students, whatever their names."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", student.name) if c.isascii())
    slug = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:60] or "student"
    return f"{slug}-{hashlib.sha256(f'{student.name}/{student.id}'.encode()).hexdigest()[:8]}.html"
