"""`--course`: where `release` and `grade` find the solutions."""

import os
from pathlib import Path

import click

from gpulab.cli import course as kit
from gpulab.errors import GpuLabError

course_option = click.option(
    "--course",
    metavar="DIR",
    help="The folder that holds solutions/. Default: this one if it does, else gpulab's clone.",
)


def is_class(folder: Path) -> bool:
    """Whether the folder holds a class's grades: today's, or those of gpulab 0.1.0."""
    return (folder / "gradebook.db").is_file() or (folder / ".state" / "seed.json").is_file()


def find_lessons(course: Path) -> Path:
    return (course if (course / "notebooks").is_dir() else kit.origin()) / "notebooks"


def find_course(given: str | None, graded: Path | None = None) -> Path:
    """With none given, a class that has been `graded` before keeps its course."""
    if given is None and graded and is_class(graded) and os.path.lexists(graded / "solutions"):
        given = str((graded / "solutions").resolve().parent)
    if given is not None:
        folder = Path(given).expanduser().resolve()
        if folder.name == "solutions" and folder.is_dir():
            return folder.parent
        if not (folder / "solutions").is_dir():
            raise GpuLabError(f"{folder} has no solutions/. Give --course the folder that has.")
        return folder
    for folder in (Path.cwd(), kit.origin()):
        if (folder / "solutions").is_dir():
            return folder
    raise GpuLabError(
        "This copy of gpulab carries no solutions, as students install it too. Give --course a "
        "clone of gpulab's repository, or a folder with a solutions/ of your own."
    )
