"""Chooses the roster's column for each exercise."""

import re
from collections import Counter

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.lms.formats import MOODLE_WORKSHEET
from gpulab.grading.classroom.lms.roster import Item, Roster
from gpulab.grading.classroom.reports.rows import Row, maximums
from gpulab.grading.classroom.tables import plain

TOTAL = "total"
"""The name by which the sum of all exercises is given a column."""


def choose_columns(
    roster: Roster, rows: list[Row], named: dict[str, str]
) -> dict[str, Item | None]:
    """None where a column must be added. `named` has the titles that the instructor gave."""
    exercises = [*maximums(rows)]
    if roster.format is MOODLE_WORKSHEET:
        return {_of_worksheet(roster, rows): roster.items[0]}
    wanted = exercises + [TOTAL] * (TOTAL in named)
    columns = {name: _column(roster, name, named.get(name)) for name in wanted}
    if TOTAL in named:  # Exercises with new columns beside it would count twice.
        columns = {name: item for name, item in columns.items() if item or name in named}
    for item, count in Counter(filter(None, columns.values())).items():
        if count > 1:
            raise GpuLabError(f"“{item.title}” fits several exercises. Name each one's --column.")
    return columns


def _column(roster: Roster, exercise: str, title: str | None) -> Item | None:
    fits = [item for item in roster.items if plain(item.title) == plain(title or exercise)]
    if not (fits or title):
        fits = [item for item in roster.items if _words(exercise) <= _words(item.title)]
    if len(fits) > 1:
        titles = " and ".join(f"“{item.title}”" for item in fits)
        raise GpuLabError(f'{titles} all fit {exercise}. Choose with --column "{exercise}=TITLE".')
    return fits[0] if fits else None


def _words(title: str) -> set[str]:
    """So that `04_streams` fits "Lab 4: Streams"."""
    return {word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", title.casefold())}


def _of_worksheet(roster: Roster, rows: list[Row]) -> str:
    """A worksheet is one assignment's, and its students' numbers are that assignment's alone."""
    numbers = {person.number for person in roster.people}
    fits = {row.exercise for row in rows if row.record.id in numbers} & {*maximums(rows)}
    if len(fits := fits or {*maximums(rows)}) != 1:
        raise GpuLabError("A Moodle worksheet takes one exercise. Say which with --exercise.")
    return fits.pop()
