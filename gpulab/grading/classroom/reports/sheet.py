"""grades.csv and totals.csv: the gradebook as a spreadsheet shows it."""

import hashlib
import json

from gpulab import __version__
from gpulab.grading import PROFILE_NAME
from gpulab.grading.classroom.reports.rows import Row, by_student, maximums, total
from gpulab.grading.classroom.tables import as_cell, csv_bytes

FORMAT_VERSION = 1
TASK = "task:"
TEXT_COLUMNS = ("comment", "roster_id", "remarks")
"""The instructor's own, which gpulab keeps as they are typed."""

Line = dict[str, str]


def line(row: Row, seed: str) -> Line:
    """A row's cells. Its revision tells later what they were before anyone edited them."""
    report, record = row.report, row.record
    values: dict[str, str | float | None] = {
        "student": row.student.name,
        "id": record.id or row.student.id,
        "exercise": row.exercise,
        "score": report.score,
        "max_score": report.max_score,
        "status": report.status,
        "late": "yes" if record.late or report.days_late else "",
        "notes": " ".join(row.notes),
        "file": record.file,
        "feedback": f"feedback/{row.page}",
        "kit_version": record.kit_version or __version__,
        "profile": record.profile or PROFILE_NAME,
        "seed": record.seed or seed,
        "format_version": FORMAT_VERSION,
        "revision": "",
        "days_late": report.days_late or None,
        "extension_days": report.extension_days or None,
        "late_penalty": report.late_penalty or None,
        "adjustment": report.adjustment or None,
    }
    values |= dict.fromkeys(TEXT_COLUMNS, "") | record.typed
    values |= {f"{TASK}{name}": score for name, score in row.checks.items()}
    cells = {column: as_cell(value) for column, value in values.items()}
    return cells | {"revision": "r" + hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:12]}


def sheet(lines: list[Line]) -> bytes:
    columns = list({column: None for each in lines for column in each})
    header = [as_cell(column) for column in columns]
    return csv_bytes([header, *([each.get(column, "") for column in columns] for each in lines)])


def totals(rows: list[Row]) -> bytes:
    """A line for each student, and a column for each exercise."""
    points = maximums(rows)
    lines: list[list[str | float | None]] = [["student", "id", *points, "total", "max_total"]]
    for theirs in by_student(rows).values():
        student, scores = theirs[0].student, {row.exercise: row.report.score for row in theirs}
        each = [scores.get(name) for name in points]
        lines.append([student.name, student.id, *each, total(theirs), sum(points.values())])
    return csv_bytes([as_cell(value) for value in values] for values in lines)
