"""`gpulab progress`: which of the course's tasks a learner has passed."""

from pathlib import Path

import click

from gpulab.cli import course as kit
from gpulab.cli.lab import DEFAULT_FOLDER
from gpulab.errors import GpuLabError


@click.command()
@click.option(
    "--folder",
    metavar="FOLDER",
    help="Your copy of the course. Default: the one you are in, else the one that `lab` opens.",
)
def progress(folder: str | None) -> None:
    """List the exercises, and the tasks that you have passed in each."""
    from gpulab.grading.tracking.status import course_folder, course_progress
    from gpulab.grading.tracking.table import Progress

    if folder is None:
        usual = kit.origin() if kit.is_checkout() else Path(DEFAULT_FOLDER).expanduser()
        places = [Path.cwd(), usual]
    else:
        places = [Path(folder).expanduser().resolve()]
    for place in places:
        course = course_folder(place) if place.is_dir() else None
        if course and (exercises := course_progress(course)):
            click.echo(f"The course is in {course}")
            click.echo(Progress(exercises, course, whole_course=True))
            return
    raise GpuLabError(
        f"There are no exercises in {places[-1]}. Name your copy of the course with --folder, "
        "or make one with `gpulab lab`."
    )
