"""`gpulab lab`: open the course in JupyterLab."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import click

from gpulab.cli import course

DEFAULT_FOLDER = "~/gpulab-course"


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--folder", metavar="FOLDER", help=f"Where your copy lives ({DEFAULT_FOLDER}).")
@click.option("--copy-only", is_flag=True, help="Make or update the copy, and do not open it.")
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def lab(folder: str | None, copy_only: bool, jupyter_options: tuple[str, ...]) -> None:
    """Open the course in JupyterLab. Other options, such as --no-browser, go to JupyterLab.

    A checkout is opened in place. An installed gpulab first copies the lessons, exercises and docs
    to your folder. Your edits are never overwritten: a corrected notebook arrives beside yours.
    """
    if folder is None and course.is_checkout() and not copy_only:
        home = course.origin()
        news = course.left_behind(home)
    else:
        home = Path(os.path.expanduser(folder or DEFAULT_FOLDER)).absolute()
        news = course.deliver(course.origin(), home)
    for message in news:
        click.echo(message)
    click.echo(f"The course is in {home}")
    if not copy_only:
        become(jupyter_command(home, jupyter_options))


def jupyter_command(home: Path, options: tuple[str, ...]) -> list[str]:
    """JupyterLab from this environment, so that its kernel has gpulab, at the first lesson."""
    ours = {"--ServerApp.root_dir": str(home)}
    if first := min(home.glob("notebooks/*.ipynb"), key=lambda path: path.stem, default=None):
        ours["--LabApp.default_url"] = f"/lab/tree/notebooks/{quote(first.name)}"
    # JupyterLab refuses a setting that is given twice, and the user's should win.
    theirs = {option.partition("=")[0] for option in options}
    settings = [f"{name}={value}" for name, value in ours.items() if name not in theirs]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in theirs:
        settings.append("--allow-root")  # Containers and rented GPUs often have no other user.
    return [sys.executable, "-m", "jupyterlab", *settings, *options]


def become(command: list[str]) -> None:
    """Leave Ctrl-C and the exit status to `command`."""
    # So that `!gpulab doctor` works in a cell, though the environment was never activated.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    if sys.platform != "win32":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda number, frame: None)
    sys.exit(subprocess.call(command))
