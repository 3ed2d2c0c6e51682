"""What `gpulab grade` tells the instructor."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gpulab.grading.classroom.folder import GradesFolder
    from gpulab.grading.classroom.lms.upload import ImportFile
    from gpulab.grading.classroom.receiving import Download
    from gpulab.grading.classroom.reports.rows import Row
    from gpulab.grading.classroom.run import GradingRun


def before(download: "Download | None", warnings: list[str]) -> None:
    for stray in download.strays if download else []:
        _warn(f"{stray.name} was not graded: its name and place do not say whose it is.")
    for warning in warnings:
        _warn(warning)


def after(run: "GradingRun", exercises: list[str], results: "GradesFolder") -> int:
    """Sums up the exercises of this run. Returns for how many submissions grading failed."""
    from gpulab.grading.classroom.reports.overview import broken_checks
    from gpulab.grading.classroom.statuses import FAILED, UNREADABLE, WRONG_FILE
    from gpulab.grading.classroom.steps.titles import CellTitle

    rows = [row for row in run.rows if not exercises or row.exercise in (*exercises, "")]
    for warning in _notes(rows, len(exercises) > 1) + run.publisher.warnings:
        _warn(warning)
    for (exercise, task, part), count in broken_checks(rows).items():
        _warn(
            f"In {exercise}, {CellTitle(task, part)} is broken: it fails by itself, or on your "
            f"solution. Students waiting for it: {count}. Mend it, and run this again."
        )
    statuses = Counter(row.report.status for row in rows)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common()) or "none"
    kept = f" ({run.grader.reused} kept from an earlier run)" if run.grader.reused else ""
    click.echo(f"Students: {len({row.key for row in rows})}. Submissions: {counts}{kept}.")
    if statuses[UNREADABLE]:
        click.echo("Ask for each unreadable notebook as Jupyter saved it; then run this again.")
    if statuses[WRONG_FILE]:
        click.echo("Ask those who sent a lesson for the exercise; then run this again.")
    for place in run.publisher.earlier:
        click.echo(f"The gradebook and pages that this run replaced are kept in {place}")
    click.echo(f"Gradebook: {results.sheet}\nFeedback:  {results.feedback}")
    click.echo(f"The class: {results.overview}")
    return statuses[FAILED]


def _notes(rows: "list[Row]", several_exercises: bool) -> list[str]:
    """Each note once, after all whom it concerns."""
    whose = defaultdict(list)
    for row in rows:
        where = f", in {row.exercise}" if several_exercises and row.exercise else ""
        for note in row.notes:
            whose[where, note].append(row.student.name)
    return [f"{', '.join(names)}{where}: {note}" for (where, note), names in whose.items()]


def exported(path: Path, upload: "ImportFile") -> None:
    for warning in upload.warnings:
        _warn(warning)
    click.echo(f"Upload:    {path}")
    for column in upload.columns:
        click.echo(f"  {_printable(column)}")


def _warn(message: str) -> None:
    click.echo(f"Warning: {_printable(message)}", err=True)


def _printable(message: str) -> str:
    """A file's name could hold a terminal's escape codes."""
    return "".join(c if c.isprintable() else "?" for c in message)
