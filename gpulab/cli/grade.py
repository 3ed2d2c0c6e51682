"""`gpulab grade`: a class's submissions in; a gradebook and feedback pages out."""

import secrets
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gpulab.cli.course_option import course_option, find_course
from gpulab.errors import GpuLabError
from gpulab.units import MiB, parse_size

if TYPE_CHECKING:
    from gpulab.grading.classroom.batch import ClassGrader

_POSITIVE = click.IntRange(min=1)


@click.command()
@click.argument("folder")
@course_option
@click.option("--exercise", metavar="NAME", help="Grade only this one. Default: all that are sent.")
@click.option("--out", "-o", metavar="FOLDER", help="Where the results go (FOLDER-grades).")
@click.option(
    "--seed",
    envvar="GPULAB_GRADING_SEED",
    metavar="TEXT",
    help="Chooses the hidden checks' inputs. Default: the last run's, else a random one.",
)
@click.option("--jobs", "-j", type=_POSITIVE, metavar="N", help="How many at a time (one a core).")
@click.option("--timeout", type=_POSITIVE, default=60, metavar="SECONDS", help="For a cell (60).")
@click.option("--memory", default="2GiB", metavar="SIZE", help="For a submission (2GiB).")
def grade(
    folder: str,
    course: str | None,
    exercise: str | None,
    out: str | None,
    seed: str | None,
    jobs: int | None,
    timeout: int,
    memory: str,
) -> None:
    """Grade FOLDER: a folder for each student, or a zip from Canvas, Moodle or Blackboard.

    Run it again to resume: only what has changed is graded anew. Submissions run with your
    rights, so grade code that you do not trust in a container or a spare account.
    """
    home, source = find_course(course), Path(folder).expanduser().resolve()
    target, memory_bytes = _target(source, out), _memory_bytes(memory)

    from gpulab.grading.classroom.batch import ClassGrader, GradingSettings
    from gpulab.grading.classroom.pool import FAILED
    from gpulab.grading.classroom.processes import CellLimits, usable_cores
    from gpulab.grading.classroom.results import GradesFolder

    results = GradesFolder(target)
    seed = seed or results.seed() or f"s{secrets.token_hex(8)}"
    with tempfile.TemporaryDirectory(prefix="gpulab-") as scratch:
        settings = GradingSettings(home, seed, CellLimits(timeout, memory_bytes))
        batch = ClassGrader(source, exercise, settings, results, Path(scratch))
        click.echo(f"Grading against {home / 'solutions'}, with seed {seed}.")
        if earlier := results.keep_earlier(batch.rows(), seed):
            click.echo(f"The gradebook and pages that this run replaces are kept in {earlier}")
        _run(batch, jobs or usable_cores())
    statuses = _summarise(batch)
    click.echo(f"Gradebook: {results.gradebook}\nFeedback:  {results.feedback}")
    if failed := statuses[FAILED]:
        raise GpuLabError(
            f"Grading failed for {failed}; their rows say why. Run it again to retry."
        )


def _target(source: Path, out: str | None) -> Path:
    beside = source.parent / f"{source.name if source.is_dir() else source.stem}-grades"
    target = beside if out is None else Path(out).expanduser().resolve()
    if target.is_relative_to(source):
        raise GpuLabError(f"{target} would be taken for a student. Give --out a place outside.")
    return target


def _memory_bytes(memory: str) -> int:
    if (nbytes := parse_size(memory, "--memory")) < 256 * MiB:
        raise GpuLabError(f"--memory is {memory}, too little to start Python. Give 256MiB or more.")
    return nbytes


def _run(batch: "ClassGrader", workers: int) -> None:
    from tqdm import tqdm

    for stray in batch.strays:
        _warn(f"{stray.name} was not graded: its name and place do not say whose it is.")
    with tqdm(total=len(batch.waiting), unit="notebook", disable=None, leave=False) as bar:
        batch.run(workers, bar.update)


def _summarise(batch: "ClassGrader") -> Counter[str]:
    from gpulab.grading.classroom.batch import UNREADABLE

    rows = batch.rows()
    for submission, report in rows:
        if report.notes:
            _warn(f"{submission.student.name}: {' '.join(report.notes)}")
    statuses = Counter(report.status for _, report in rows)
    students = len({submission.student for submission, _ in rows})
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    kept = f" ({batch.reused} kept from an earlier run)" if batch.reused else ""
    click.echo(f"Students: {students}. Submissions: {counts}{kept}.")
    if statuses[UNREADABLE]:
        click.echo("Ask for each unreadable notebook as Jupyter saved it; then run this again.")
    return statuses


def _warn(message: str) -> None:
    """A file's name could hold a terminal's escape codes."""
    click.echo("Warning: " + "".join(c if c.isprintable() else "?" for c in message), err=True)
