"""Writes the file that a platform imports, and says who is missing from it and why."""

import csv
from collections import defaultdict
from dataclasses import dataclass, field

from gpulab.grading.classroom.lms.columns import TOTAL, choose_columns
from gpulab.grading.classroom.lms.formats import CANVAS_GRADEBOOK, MOODLE_WORKSHEET
from gpulab.grading.classroom.lms.roster import Item, Person, Roster
from gpulab.grading.classroom.platforms import BLACKBOARD, BRIGHTSPACE
from gpulab.grading.classroom.reports.rows import Row, by_student, maximums
from gpulab.grading.classroom.statuses import FAILED, PENDING
from gpulab.grading.classroom.tables import as_cell, csv_bytes, number

_EXCUSED = "ex"


@dataclass
class ImportFile:
    """The file's content, and what the instructor should know before importing it."""

    content: bytes = b""
    columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Column:
    heading: str
    points: float | None
    cells: list[str]


def make_upload(roster: Roster, rows: list[Row], named: dict[str, str]) -> ImportFile:
    """A student with no finished score keeps whatever the export had for them."""
    chosen, points, upload = choose_columns(roster, rows, named), maximums(rows), ImportFile()
    wanted = [*points] if TOTAL in chosen else [*chosen]
    people = _match(roster, [row for row in rows if row.exercise in (*wanted, "")], upload.warnings)
    scores = {name: _scores(roster, name, people, upload.warnings) for name in wanted}
    if others := "; ".join(person.name for person in roster.others):
        upload.warnings.append(f"Left out of the upload, as no real student: {others}.")
    if TOTAL in chosen:
        scores[TOTAL], points[TOTAL] = _totals(scores), sum(points.values())
    columns = []
    for name, item in chosen.items():
        title = item.title if item else named.get(name, name)
        columns.append(_column(roster, item, title, points[name], scores[name]))
        upload.columns.append(f"{name} is in {_describe(item, title, points[name])}.")
    table = _table(roster, columns)
    blackboard = roster.format.platform == BLACKBOARD
    upload.content = (
        csv_bytes(table, quoting=csv.QUOTE_ALL) if blackboard else csv_bytes(table, "utf-8")
    )
    return upload


def _describe(item: Item | None, title: str, points: float) -> str:
    if item is None:
        return f"a new column, “{title}”"
    if not item.points:
        return f"column “{title}”, out of {points:g}: the export gives no maximum to scale to"
    scaled = f", scaled from {points:g} to {item.points:g} points" if item.points != points else ""
    return f"column “{title}”{scaled}"


def _match(roster: Roster, rows: list[Row], warnings: list[str]) -> dict[Person, list[Row]]:
    people = defaultdict(list)
    for theirs in by_student(rows).values():
        typed = [key for row in theirs if (key := row.record.typed.get("roster_id"))]
        unmatched = {}
        for row in theirs:
            record, key = row.record, row.record.typed.get("roster_id") or "".join(typed[:1])
            name = record.name or row.student.name
            fits = roster.with_key(key) if key else roster.find(name, record.id, record.platform)
            if len(fits) == 1:
                people[fits[0]].append(row)
            elif not any(record.id == other.number != "" for other in roster.others):
                unmatched[f"{name} ({record.id})" if record.id else name] = len(fits)
        warnings += [
            f"Unmatched: {name} fits {count or 'no one'} in the roster. Type their user name or "
            "id under roster_id in grades.csv."
            for name, count in unmatched.items()
        ]
    return people


def _scores(
    roster: Roster, exercise: str, people: dict[Person, list[Row]], warnings: list[str]
) -> dict[Person, float | None]:
    """None for a score that is not final. Those who have nothing to grade are left out."""
    scores: dict[Person, float | None] = {}
    left_out = defaultdict(list)
    for person in roster.people:
        rows = [row for row in people.get(person, []) if row.exercise == exercise]
        rows = [row for row in rows if row.report.score is not None] or rows
        report = rows[0].report if rows else None
        if report is None or (report.score is None and report.status not in (PENDING, FAILED)):
            why = f" ({report.status})" if report else ""
            left_out[f"Missing from {exercise}"].append(person.name + why)
        elif len(rows) > 1:
            scores[person], both = None, " and ".join(row.key for row in rows)
            left_out[f"Left out of {exercise}, with two submissions"].append(
                f"{person.name} ({both})"
            )
        elif report.unmarked or report.status in (PENDING, FAILED):
            scores[person] = None
            left_out[f"Left out of {exercise}, until it is fully marked"].append(person.name)
        else:
            scores[person] = report.score
    warnings += [f"{why}: {'; '.join(names)}." for why, names in left_out.items()]
    return scores


def _totals(scores: dict[str, dict[Person, float | None]]) -> dict[Person, float | None]:
    theirs = defaultdict(list)
    for person, score in (each for exercise in scores.values() for each in exercise.items()):
        theirs[person].append(score)
    return {p: None if None in each else sum(filter(None, each)) for p, each in theirs.items()}


def _column(
    roster: Roster, item: Item | None, title: str, points: float, scores: dict[Person, float | None]
) -> _Column:
    out_of = (item and item.points) or points
    cells = []
    for person in roster.people:
        before, score = person.cells[item.at] if item else "", scores.get(person)
        if score is not None and before.casefold() != _EXCUSED:
            cells.append(as_cell(round(score * out_of / points if points else score, 2)))
        elif (value := number(before)) is not None:
            cells.append(as_cell(value))
        else:
            cells.append(before if before == "-" else as_cell(before))  # Moodle's "no grade".
    new = roster.format.new_item.format(title=title, points=as_cell(points))
    return _Column(roster.table.header[item.at] if item else as_cell(new), out_of, cells)


def _table(roster: Roster, grades: list[_Column]) -> list[list[str]]:
    """Other grades are left out, so that an old export cannot undo newer ones."""
    form, table = roster.format, roster.table

    def copied(name: str) -> _Column:
        at = table.column(name)
        cells = ["" if at is None else person.cells[at] for person in roster.people]
        as_they_are = name in (*form.keys, form.last_column)
        return _Column(name, None, cells if as_they_are else [*map(as_cell, cells)])

    required = {"Section"} if form is CANVAS_GRADEBOOK else set()
    first = [n for n in form.first_columns if n in required or table.column(n) is not None]
    columns = [*map(copied, first), *grades]
    if form.platform == BRIGHTSPACE:
        columns.append(_Column(form.last_column, None, ["#"] * len(roster.people)))
    elif form is MOODLE_WORKSHEET or (form.last_column and table.column(form.last_column)):
        columns.append(copied(form.last_column))
    lines = [[column.heading for column in columns]]
    if form is CANVAS_GRADEBOOK:
        lines.append(["    Points Possible", *(as_cell(column.points) for column in columns[1:])])
    return lines + [
        list(cells) for cells in zip(*(column.cells for column in columns), strict=True)
    ]
