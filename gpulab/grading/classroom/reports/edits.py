"""Takes what the instructor typed into grades.csv into the gradebook.

A line is compared with its own revision, and not with today's marks. So a copy that stayed open
in a spreadsheet through a regrade, or through marking in Formgrader, undoes neither.
"""

from collections import Counter
from pathlib import Path

from gpulab.grading.classroom.folder import GradesFolder
from gpulab.grading.classroom.gradebook import by_hand
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.reports.rows import read_row
from gpulab.grading.classroom.reports.sheet import TASK, Line, line
from gpulab.grading.classroom.statuses import NO_NOTEBOOK
from gpulab.grading.classroom.tables import as_text, number, plain, read_table

_MARKS = {
    "adjustment": by_hand.set_adjustment,
    "extension_days": by_hand.set_extension,
    "late_penalty": by_hand.set_penalty,
    "score": by_hand.set_total,
}
"""In the order that they are set: the total comes last, since the others change it."""
_WORKED_OUT = ("status", "late", "notes", "days_late")
_IGNORED = (
    *("student", "id", "exercise", "max_score", "file", "feedback", "kit_version", "profile"),
    *("seed", "format_version", "revision"),
)
_COLUMNS = {
    plain(name): name for name in (*_MARKS, *_WORKED_OUT, *_IGNORED, "comment", "roster_id")
}


def read_lines(path: Path) -> list[Line] | None:
    """None if the file is not a gradebook."""
    table = read_table(path, lambda names: names >= {"student", "exercise"})
    if table is None:
        return None
    header = [_COLUMNS.get(plain(name), as_text(name)) for name in table.header]
    return [{c: cell for c, cell in zip(header, row, strict=True) if c} for row in table.rows]


def identity(cells: Line) -> str:
    """What stands in for the revision of a line that has none."""
    return "/".join(as_text(cells.get(column, "")) for column in ("student", "id", "exercise"))


def take_edits(folder: GradesFolder, book: ClassBook) -> list[str]:
    """Returns a warning for each edit that could not be taken as it was meant."""
    if (lines := read_lines(folder.sheet)) is None:
        return [f"{folder.sheet} has no columns student and exercise, so no marks were read."]
    warnings = []
    copies = Counter(cells.get("revision") for cells in lines)
    for cells in lines:
        saved = book.recall("line", cells.get("revision") or identity(cells))
        # A line that was copied to make another student's still has the first one's revision.
        if saved and copies[cells.get("revision")] > 1 and identity(saved[1]) != identity(cells):
            saved = None
        if saved and saved[0] in book.named_students():
            entry, before = Entry(book, saved[0], as_text(saved[1]["exercise"])), saved[1]
        elif found := _added(folder, book, cells):
            entry, before = found
        else:
            warnings.append(_left_out(folder, cells))
            continue
        name = f"{folder.sheet.name}, {as_text(cells['student'])}"
        warnings += [f"{name}: {problem}" for problem in _apply(entry, _changes(before, cells))]
    book.db.commit()
    return warnings


def _left_out(folder: GradesFolder, cells: Line) -> str:
    return (
        f"{folder.sheet.name}: the line for “{as_text(cells['student'])}” in "
        f"“{cells['exercise']}” is kept only in earlier/. A new line needs an exercise that the "
        "class already has, a student's name, and their id if they have a namesake."
    )


def _added(folder: GradesFolder, book: ClassBook, cells: Line) -> tuple[Entry, Line] | None:
    """A line with no known revision: its entry, and what the gradebook now says of that."""
    student, exercise = Student(as_text(cells["student"]), cells.get("id", "")), cells["exercise"]
    known = book.named_students()
    same = [key for key, each in known.items() if each == student] or [
        key for key, each in known.items() if each.name == student.name and not student.id
    ]
    if not student.name or len(same) > 1 or book.exercise(exercise) is None:
        return None
    entry = Entry(book, same[0] if same else book.enrol(student), exercise)
    if entry.marks is None:
        entry.create()
        entry.update(name=student.name, id=student.id, status=NO_NOTEBOOK)
    now = line(read_row(folder, entry, student), "")
    return entry, now | {c: cell for c, cell in cells.items() if c in _WORKED_OUT or not cell}


def _changes(before: Line, after: Line) -> Line:
    def differ(old: str, new: str) -> bool:
        same_number = number(old) is not None and number(old) == number(new)
        return as_text(old).split() != as_text(new).split() and not same_number

    changed = {c: cell for c, cell in after.items() if differ(before.get(c, ""), cell)}
    return {column: as_text(cell) for column, cell in changed.items() if column not in _IGNORED}


def _apply(entry: Entry, changes: Line) -> list[str]:
    """Text that cannot be taken as a mark goes to `remarks`, so that nothing typed is lost."""
    numeric = [c for c in changes if c.startswith(TASK)] + [c for c in _MARKS if c in changes]
    text = {c: cell for c, cell in changes.items() if c not in (*numeric, *_WORKED_OUT)}
    entry.update(typed={c: cell for c, cell in (entry.record.typed | text).items() if cell})
    refused = {c: "gpulab works this column out" for c in _WORKED_OUT if changes.get(c)}
    for column in numeric:
        if why := _set(entry, column, changes[column]):
            refused[column] = why
    for column in refused:
        typed, remark = entry.record.typed, f"{column}: {changes[column]}"
        if remark not in (remarks := typed.get("remarks", "")):
            entry.update(typed=typed | {"remarks": f"{remarks}; {remark}".removeprefix("; ")})
    said = [f"{c} “{changes[c]}” is kept only as a remark, as {why}." for c, why in refused.items()]
    score, marks = number(changes.get("score", "")), entry.marks
    if score and marks and score > (most := marks.notebook.max_score):
        said.append(f"score {score:g} is taken, though the exercise is out of {most:g}.")
    return said


def _set(entry: Entry, column: str, cell: str) -> str | None:
    """An empty cell takes the instructor's own mark away. Returns why it cannot be set."""
    value, marks = number(cell), entry.marks
    if marks is None:
        return "the line has no exercise"
    if cell and (value is None or (value < 0 and column != "adjustment")):
        return "it is not a number of 0 or more"
    if column.startswith(TASK):
        return by_hand.set_check(marks, column.removeprefix(TASK), value)
    return _MARKS[column](entry, marks, value)
