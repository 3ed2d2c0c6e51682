"""Moves the results of gpulab 0.1.0, which had no database, into the gradebook.

It left grades.csv, the pages, and its reports in `.state/` under names that do not say whose they
are. A student's page shows which report is theirs. Where grades.csv differs from that report, it
was edited by hand, and is then taken in like any other edit.
"""

import html
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nbgrader import api

from gpulab.grading.classroom.folder import GradesFolder
from gpulab.grading.classroom.gradebook.cells import add_exercise
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.reports.edits import identity, read_lines
from gpulab.grading.classroom.reports.rows import page_name
from gpulab.grading.classroom.reports.sheet import TASK, Line
from gpulab.grading.classroom.statuses import GRADED, STOPPED
from gpulab.grading.classroom.tables import as_cell, as_text, number

Saved = dict[str, Any]
"""A report in version 1 of the state."""

_HEADING = re.compile(r"\s*<span>(.*?)</span>\s*<span>(.*?)</span>")
_MARK = re.compile(r"<b>[^<]*: (to be marked|[\d.]+) / [\d.]+</b>")
_WAITING = "To be marked by hand: "


@dataclass(frozen=True)
class OldRow:
    """A line of grades.csv, with what the student's page and the state say of it."""

    cells: Line
    student: Student
    status: str
    notes: list[str]
    report: Saved | None


def old_rows(folder: GradesFolder, book: ClassBook) -> list[OldRow]:
    """What is still to be moved."""
    if not (folder.old_state.is_dir() and folder.sheet.exists()) or book.recall("class", "moved"):
        return []
    reports = []
    for path in sorted(folder.old_state.glob("*.json")):
        with suppress(ValueError, KeyError, TypeError):  # Then its line alone is moved.
            saved = json.loads(path.read_bytes())
            reports += [saved["value"]] if saved["value"]["entries"] else []
    lines = [cells for cells in read_lines(folder.sheet) or [] if cells["student"]]
    rows = [_old_row(cells, folder, reports) for cells in lines]
    for row in rows:
        if row.cells["exercise"] and book.exercise(row.cells["exercise"]) is None:
            _add_cells(book, row, [row.report] if row.report else reports)
    return rows


def _old_row(cells: Line, folder: GradesFolder, reports: list[Saved]) -> OldRow:
    student = Student(as_text(cells["student"]), cells.get("id", ""))
    page = folder.feedback / (
        cells.get("feedback", "").removeprefix("feedback/") or page_name(student)
    )
    for part in page.read_text("utf-8").split("<h2>")[1:] if page.is_file() else []:
        heading = _HEADING.match(part)
        if heading and html.unescape(heading[1]) == (cells["exercise"] or "Your submission"):
            fits = [report for report in reports if _shown_in(part, report)]
            report = max(fits, key=lambda report: len(json.dumps(report)), default=None)
            notes = [html.unescape(note) for note in re.findall(r"<li>(.*?)</li>", part, re.S)]
            status = report["status"] if report else GRADED if "/" in heading[2] else heading[2]
            return OldRow(cells, student, status, notes, report)
    notes = [as_text(cells["notes"])] if cells.get("notes") else []
    return OldRow(cells, student, cells.get("status", ""), notes, None)


def _scored(report: Saved) -> list[Saved]:
    return [entry for entry in report["entries"] if entry["points"] is not None]


def _shown_in(page: str, report: Saved) -> bool:
    scores = [entry["score"] for entry in _scored(report)]
    if [number(mark) for mark in _MARK.findall(page)] != [s and round(s, 2) for s in scores]:
        return False
    text = html.unescape(page).replace("\r", "")
    parts = [entry[key] for entry in report["entries"] for key in ("source", "output")]
    return all(part.replace("\r", "") in text for part in parts + report["notes"])


def _add_cells(book: ClassBook, row: OldRow, reports: list[Saved]) -> None:
    """The exercise's checks as they were, from a report that has those of this line."""
    names = {c.removeprefix(TASK) for c, cell in row.cells.items() if c.startswith(TASK) and cell}
    for report in reports:
        if row.report or (names and names <= {entry["name"] for entry in _scored(report)}):
            exercise = row.cells["exercise"]
            notebook = add_exercise(book, exercise, f"exercise_{exercise}")
            for entry in _scored(report):
                kind = "markdown" if entry["score"] is None else "code"
                cell = api.GradeCell(name=entry["name"], max_score=entry["points"], cell_type=kind)
                book.db.add(cell)
                cell.notebook = notebook
            book.db.commit()
            return


def move_in(rows: list[OldRow], book: ClassBook) -> list[str]:
    """Returns a warning if some marks cannot be told from marks by hand."""
    keys = {student: key for key, student in book.named_students().items()}
    for row in rows:
        key = keys[row.student] = keys.get(row.student) or book.enrol(row.student)
        exercise = row.cells["exercise"] if book.exercise(row.cells["exercise"]) else ""
        _move(row, Entry(book, key, exercise))
    book.keep("class", "moved", True)
    book.db.commit()
    unsure = [
        row.student.name for row in rows if not row.report and row.status in (GRADED, STOPPED)
    ]
    cause = "The old page or saved report is missing, so every mark is kept as given by hand"
    return [f"{cause}: {', '.join(unsure)}. Empty a score to have it regraded."] if unsure else []


def _move(row: OldRow, entry: Entry) -> None:
    cells, report = row.cells, row.report
    scores = {each["name"]: each["score"] for each in _scored(report)} if report else {}
    if marks := entry.create():
        entry.book.db.flush()
        for grade in marks.grades:
            grade.auto_score = scores.get(grade.name)
            grade.needs_manual_grade = grade.auto_score is None
    its_own = report["notes"] if report else []
    entry.update(
        name=row.student.name,
        id=row.student.id,
        late=cells.get("late") == "yes",
        notes=[note for note in row.notes if note not in its_own],
        status="" if report or row.status == GRADED else row.status,
        report=report and report | {"notes": [n for n in its_own if not n.startswith(_WAITING)]},
        **{c: as_text(cells.get(c, "")) for c in ("file", "kit_version", "profile", "seed")},
    )
    written = {f"{TASK}{name}": as_cell(score) for name, score in scores.items()} | {
        "student": cells["student"],
        "id": row.student.id,
        "exercise": entry.exercise,
        "score": as_cell(report["score"] if report else None),
        "status": row.status,
        "late": "yes" if entry.record.late else "",
        "notes": as_cell(" ".join(row.notes)),
    }
    entry.book.keep("line", identity(cells), [entry.student, written])
