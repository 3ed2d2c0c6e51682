"""`gpulab site`: write the course as a static site that runs in a browser tab."""

from pathlib import Path

import click

from gpulab.cli import course as kit
from gpulab.cli.course_option import find_lessons
from gpulab.cli.release import warn_of_dead_links
from gpulab.devices.probe import installed_version
from gpulab.errors import GpuLabError

_PARTS = ("solutions", *kit.PARTS)


@click.command()
@click.argument("folder")
@click.option(
    "--course",
    metavar="DIR",
    help="The folder that holds solutions/, or notebooks/ and exercises/. Default: this one if "
    "it holds solutions/, else gpulab's own course.",
)
def site(folder: str, course: str | None) -> None:
    """Write a site on which the course runs in a browser, with nothing to install.

    It has the lessons, the exercises with their visible checks, and the docs, but no solutions.
    FOLDER is new, empty, or an earlier site. Any web host can serve it, over HTTPS.
    """
    out, home = Path(folder).expanduser().resolve(), _find_home(course)
    if any(out.is_relative_to(home / part) for part in (*_PARTS, "docs", "gpulab")):
        raise GpuLabError(f"{out} is among the course's own files. Name a folder outside them.")
    # Not find_spec: a search for pip turns off the distutils of setuptools, which nbgrader needs.
    if not all(map(installed_version, ("jupyterlite-core", "nbgrader", "pip"))):
        raise GpuLabError(
            "Building a site needs JupyterLite and nbgrader. In a clone, run `python3 start.py "
            "--extra site setup`; in an environment of your own, "
            '`pip install "jupyterlite-core>=0.8.8,<0.9" "nbgrader>=0.9.5" pip`.'
        )
    from gpulab.site.build import build_site
    from gpulab.site.contents import site_contents
    from gpulab.site.folder import check_folder

    check_folder(out)
    contents = site_contents(home, find_lessons(home), kit.origin())
    warn_of_dead_links(home, contents)
    build_site(contents, out, click.echo)
    click.echo(
        f"The site is in {out}. To try it, run `python3 -m http.server -b 127.0.0.1` in that "
        "folder and open http://127.0.0.1:8000"
    )


def _find_home(given: str | None) -> Path:
    """Unlike `release` and `grade`, a site can be made of a course that has no solutions."""
    if given is None:
        return Path.cwd() if Path("solutions").is_dir() else kit.origin()
    home = Path(given).expanduser().resolve()
    if any((home / part).is_dir() for part in _PARTS):
        return home
    if home.name in _PARTS and home.is_dir():
        return home.parent
    raise GpuLabError(
        f"{home} has no solutions/, exercises/ or notebooks/. Give --course the folder that has. "
        "Lessons of your own go in its notebooks/."
    )
