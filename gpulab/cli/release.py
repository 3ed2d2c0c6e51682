"""`gpulab release`: make the exercises from the solutions."""

from pathlib import Path

import click

from gpulab.cli import course as kit
from gpulab.cli.course_option import course_option, find_course, find_lessons
from gpulab.errors import GpuLabError


@click.command()
@course_option
@click.option("--out", "-o", metavar="FOLDER", help="Write a copy for students, in a new folder.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if exercises/ is out of date.")
def release(course: str | None, out: str | None, check: bool) -> None:
    """Make exercises/ from solutions/, or a whole copy of the course with no solutions in it."""
    if out is not None and check:
        raise click.UsageError("Give --out or --check, not both.")
    home = find_course(course)
    if out is None:
        _regenerate(home, check)
    else:
        _copy_for_students(home, Path(out).expanduser())


def _regenerate(home: Path, check: bool) -> None:
    from gpulab.grading.classroom import release

    folder, wanted = home / "exercises", release.exercises(home)
    stale, strays = release.differences(home, wanted)
    if check and stale:
        raise GpuLabError(f"Out of date in {folder}: {_list(stale)}. Run `gpulab release`.")
    release.write(folder, {path: wanted[path] for path in stale})
    for path in stale:
        click.echo(f"Wrote {folder / path}")
    if strays:
        raise GpuLabError(f"Not made from any solution: {_list(strays)}. Take it out of {folder}.")
    click.echo(f"{folder} is up to date.")


def _copy_for_students(home: Path, out: Path) -> None:
    from gpulab.grading.classroom import release

    release.refuse_unless_empty(out)
    clone = kit.origin() if kit.is_checkout() else None
    contents = release.student_copy(home, find_lessons(home), clone)
    warn_of_dead_links(home, contents)
    release.write(out, contents)
    click.echo(f"The students' copy of {home} is in {out}")


def warn_of_dead_links(home: Path, contents: dict[Path, bytes]) -> None:
    from gpulab.grading.classroom import release

    if dead := release.dead_links(contents):
        links = "".join(f"\n  {path} links to {_list(targets)}" for path, targets in dead.items())
        click.echo(
            f"Warning: These links are dead. Add their exercises to {home / 'solutions'}, or keep "
            f"lessons without them in {home / 'notebooks'}.{links}",
            err=True,
        )


def _list(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))
