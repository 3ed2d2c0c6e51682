"""The class page: how the scores spread, which tasks were passed, and what went wrong most."""

import math
import os
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from gpulab.grading.classroom.rendering import render
from gpulab.grading.classroom.reports.rows import Row, by_student, maximums, total
from gpulab.grading.classroom.statuses import GRADED, STOPPED
from gpulab.grading.diagnoses import NOT_ATTEMPTED, CheckDiagnosis

_MOST_BARS = 15
_UNDIAGNOSED = CheckDiagnosis("", "No diagnosis")


@dataclass(frozen=True)
class PassRate:
    """Of those who have a mark for a task, how many have all of its points."""

    title: str
    passed: int
    marked: int


@dataclass(frozen=True)
class Mistake:
    """One diagnosis, and who made it."""

    title: str
    rows: list[Row]
    tasks: list[str]
    sections: list[tuple[str, str]]
    """Each lesson and heading to teach again."""


@dataclass(frozen=True)
class ExerciseSummary:
    name: str
    points: float
    scores: list[float]
    spread: list[tuple[str, int]]
    tasks: list[PassRate]
    mistakes: list[Mistake]

    @property
    def median(self) -> float:
        return statistics.median(self.scores)


def class_page(root: Path, rows: list[Row], lessons: Path) -> str:
    points = maximums(rows)
    return render(
        "class.html",
        title=root.name,
        exercises=[summarise(name, points[name], rows) for name in points],
        broken=broken_checks(rows),
        waiting=[row for row in rows if needs_a_person(row)],
        students=[(theirs, total(theirs)) for theirs in by_student(rows).values()],
        most=sum(points.values()),
        links={path.stem: _link(path, root) for path in lessons.glob("*.ipynb")},
    )


def _link(path: Path, start: Path) -> str:
    same_drive = path.drive == start.drive
    return quote(Path(os.path.relpath(path, start)).as_posix()) if same_drive else path.as_uri()


def needs_a_person(row: Row) -> bool:
    """Those who only wait for a broken check are listed with that check."""
    report = row.report
    unscored = report.status not in (GRADED, STOPPED) and report.score is None
    waiting = any(not cell.broken for cell in report.unmarked)
    return unscored or waiting or row.look_again or bool(row.record.failure)


def broken_checks(rows: list[Row]) -> Counter[tuple[str, str, str]]:
    """How many students wait for each, by exercise, task and part."""
    return Counter(
        (row.exercise, cell.task, cell.part)
        for row in rows
        for cell in row.report.unmarked
        if cell.broken
    )


def summarise(name: str, points: float, everyone: list[Row]) -> ExerciseSummary:
    rows = [row for row in everyone if row.exercise == name and row.report.score is not None]
    scores = [row.report.score or 0 for row in rows]
    return ExerciseSummary(
        name, points, scores, _spread(scores, points), _pass_rates(rows), _mistakes(rows)
    )


def _spread(scores: list[float], points: float) -> list[tuple[str, int]]:
    """How many scores reach each step and not the next. Full marks have a bar of their own."""
    step = math.ceil(points / _MOST_BARS) or 1
    starts = [*range(0, math.ceil(points), step), points]
    bars = Counter(max(start for start in starts if start <= score + 1e-9) for score in scores)
    return [(f"{round(start, 2):g}", bars[start]) for start in starts]


def _pass_rates(rows: list[Row]) -> list[PassRate]:
    outcomes: dict[str, list[bool]] = {}
    for task in (task for row in rows for task in row.report.tasks):
        marked = outcomes.setdefault(task.title, [])
        marked += [] if task.score is None else [task.score >= task.points]
    return [PassRate(title, sum(each), len(each)) for title, each in outcomes.items()]


def _mistakes(rows: list[Row]) -> list[Mistake]:
    """The commonest first. A check that a person gave full marks for is no mistake."""
    found: dict[str, list[tuple[Row, str, CheckDiagnosis]]] = defaultdict(list)
    for row in rows:
        for cell in row.report.scored:
            short = cell.score is not None and cell.score < (cell.points or 0)
            if short and not (cell.written or cell.broken):
                diagnosis = cell.diagnosis or _UNDIAGNOSED
                found[diagnosis.title].append((row, cell.task or cell.part, diagnosis))
    mistakes = [
        Mistake(
            title,
            list({row.key: row for row, _, _ in cases}.values()),
            sorted({task for _, task, _ in cases}),
            sorted({(each.lesson, each.section) for _, _, each in cases if each.lesson}),
        )
        for title, cases in found.items()
    ]
    last = (NOT_ATTEMPTED.title, _UNDIAGNOSED.title)
    return sorted(mistakes, key=lambda each: (each.title in last, -len(each.rows), each.title))
