"""`gpulab formgrader`: open a class in nbgrader's pages for marking by hand."""

import os
from pathlib import Path

import click

from gpulab.cli.lab import become, jupyter_command
from gpulab.errors import GpuLabError

_START = "--LabApp.default_url"


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder")
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def formgrader(folder: str, jupyter_options: tuple[str, ...]) -> None:
    """Mark by hand in Formgrader. FOLDER is the class that `gpulab grade` wrote, or a course.

    Other options, such as --no-browser, go to JupyterLab.
    """
    home = Path(folder).expanduser().resolve()
    if not os.path.lexists(home / "solutions"):
        raise GpuLabError(
            f"{home} is not a class or a course. Name the --out folder of `gpulab grade`; if it "
            "is from gpulab 0.1.0, run `gpulab grade` on it first."
        )

    from gpulab.grading.classroom.folder import add_config

    add_config(home)
    if not (graded := (home / "autograded").is_dir()):
        click.echo(f"Nothing in {home} is graded yet. `gpulab grade` keeps a class in its --out.")
    if not any(option.startswith(_START) for option in jupyter_options):
        page = "gradebook" if graded else "manage_assignments"
        jupyter_options += (f"{_START}=/formgrader/{page}",)
    os.chdir(home)  # Formgrader takes its settings and its course from here.
    become(jupyter_command(home, jupyter_options))
