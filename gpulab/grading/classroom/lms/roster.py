"""Reads a platform's gradebook export, and finds who in it handed in each submission."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.lms.formats import FORMATS, Format
from gpulab.grading.classroom.tables import CsvTable, number, plain, read_table

_KEYS = ("ID", "SIS User ID", "SIS Login ID", "OrgDefinedId", "Username", "Student ID", "ID number")
_EMAILS = ("Email", "Email address")
_NO_STUDENTS = ("", "studenttest", "teststudent", "total", "sum", "average", "mean")
"""Canvas's Test Student, and rows that were added in a spreadsheet."""


@dataclass(frozen=True, eq=False)
class Person:
    """One student of the roster."""

    name: str
    cells: list[str]
    number: str
    """The one that the names of their downloaded files have, if the export has it."""
    keys: frozenset[str]
    """Their ids, user name and email address."""
    spellings: frozenset[str]


@dataclass(frozen=True)
class Item:
    """A column of grades."""

    at: int
    title: str
    points: float | None


@dataclass(frozen=True)
class Roster:
    format: Format
    table: CsvTable
    people: list[Person]
    items: list[Item]
    others: list[Person]
    """Rows that have an id but are no student's."""

    def find(self, name: str, id_: str, platform: str) -> list[Person]:
        """Whoever fits a submission's student. A number that does not fit rules a name out."""
        # gpulab 0.1.0 did not record the platform.
        if id_ and self.format.number_column and platform in ("", self.format.platform):
            return [person for person in self.people if person.number == id_]
        spelt = [person for person in self.people if _letters(name) in person.spellings]
        return self.with_key(name) or spelt

    def with_key(self, key: str) -> list[Person]:
        return [person for person in self.people if _key(key) in person.keys]


def read_roster(path: Path) -> Roster:
    table = read_table(path, lambda names: any(each.recognises(names) for each in FORMATS))
    if table is None:
        raise GpuLabError(
            f"{path} has no header row of a gradebook from Canvas, Moodle, Blackboard or "
            "Brightspace. Export it again as CSV, in English, with the students' ids."
        )
    form = next(each for each in FORMATS if each.recognises(set(map(plain, table.header))))
    keys = [at for name in form.keys if (at := table.column(name)) is not None]
    for row, at in product(table.rows, keys):
        row[at] = _whole_id(row[at], path)
    people = [_person(row, table, form) for row in table.rows if any(row[at] for at in keys)]
    others = [person for person in people if _letters(person.name) in _NO_STUDENTS]
    people = [person for person in people if person not in others]
    if not people:
        raise GpuLabError(f"{path} lists no students. Export the gradebook for all of them.")
    once = {tuple(person.cells[at] for at in keys): person for person in people}
    return Roster(form, table, list(once.values()), _items(table, form), others)


def _whole_id(cell: str, path: Path) -> str:
    """A spreadsheet may have taken it for a number."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
        raise GpuLabError(
            f"{path} has the id {cell}, which a spreadsheet has rounded. Export it again, and "
            "give it without saving it."
        )
    return re.sub(r"^(\d+)[.,]00?$", r"\1", cell)


def _person(row: list[str], table: CsvTable, form: Format) -> Person:
    def cell(*names: str) -> str:
        return "" if (at := table.column(*names)) is None else row[at]

    first, last = cell("First name"), cell("Last name", "Surname")
    name = cell("Student", "Full name") or f"{first} {last}".strip()
    emails = [cell(column) for column in _EMAILS]
    own = re.sub(r"\D", "", cell(form.number_column)) if form.number_column else ""
    keys = [*map(cell, _KEYS), *emails, *(email.partition("@")[0] for email in emails), own]
    words = re.split(r"[\s,]+", name)
    turned = {_letters("".join(words[at:] + words[:at])) for at in range(len(words))}
    label = name or cell("Username") or next(filter(None, keys), cell(*form.keys))
    return Person(label, row, own, frozenset(map(_key, keys)) - {""}, frozenset(turned) - {""})


def _items(table: CsvTable, form: Format) -> list[Item]:
    """Canvas gives the points in a row of their own, and a worksheet in a column."""
    points_row = next((row for row in table.rows if "pointspossible" in map(plain, row)), None)
    maximum = table.column("Maximum Grade")
    items = []
    for at, heading in enumerate(table.header):
        if found := form.item.fullmatch(unicodedata.normalize("NFKC", heading)):
            beside = points_row[at] if points_row else ""
            beside = beside if maximum is None else table.rows[0][maximum]
            items.append(
                Item(at, found["title"], number(found.groupdict().get("points") or beside))
            )
    return items


def _key(text: str) -> str:
    """Brightspace puts # before an id."""
    return unicodedata.normalize("NFKC", text).strip().removeprefix("#").casefold()


def _letters(name: str) -> str:
    """Without accents, spaces and punctuation, as Canvas writes a name in a file's."""
    return "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if c.isalnum())
