"""A folder of solutions, and the exercises that nbgrader makes of them."""

import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from nbgrader.converters import BaseConverter, GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.layout import EXERCISES, SOLUTIONS, notebook_in, notebook_stems
from gpulab.grading.classroom.settings import configure


def exercise_names(course: Path) -> list[str]:
    """The folders in `solutions/`. A notebook that is out of place is refused, not missed."""
    names = []
    for path in files(course / SOLUTIONS):
        if path.suffix != ".ipynb":
            continue
        name = path.parent.name
        if len(path.parts) != 2 or path.stem not in notebook_stems(name):
            place = Path(SOLUTIONS, path.stem.removeprefix("exercise_"), path.name)
            raise GpuLabError(
                f"{course / SOLUTIONS / path} is not where an exercise goes. "
                f"Move it to {place}, or out of {SOLUTIONS}."
            )
        if name in names:
            both = " and ".join(f"{stem}.ipynb" for stem in notebook_stems(name))
            raise GpuLabError(
                f"{course / SOLUTIONS / name} has both {both}. Move one out of {SOLUTIONS}."
            )
        names.append(name)
    if not names:
        raise GpuLabError(
            f"{course} has no exercises. Each is a notebook, {SOLUTIONS}/NAME/exercise_NAME.ipynb."
        )
    return names


def files(folder: Path) -> Iterator[Path]:
    """The files under `folder`, relative to it and in order, without checkpoints and caches."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(step.startswith((".", "__pycache__")) for step in name.parts):
            yield name


def generate(course: Path, names: list[str], scratch: Path, database: bool = False) -> Path:
    """Make `scratch` an nbgrader course with these exercises. Returns the folder that has them."""
    config = Config()
    config.GenerateAssignment.no_database, config.SaveCells.enabled = not database, database
    config.RefuseLeaks.enabled = not database  # What is already with students must still grade.
    for name in names:
        for path in files(course / SOLUTIONS / name):
            (scratch / SOLUTIONS / name / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(course / SOLUTIONS / name / path, scratch / SOLUTIONS / name / path)
        notebook = notebook_in(course / SOLUTIONS / name).relative_to(course)
        (scratch / notebook).write_bytes(_plain_json(course / notebook))
        try:
            convert(GenerateAssignment, scratch, name, ".", config)
        except GpuLabError as error:
            raise GpuLabError(
                f"nbgrader cannot make an exercise of {course / SOLUTIONS / name}: {error}. "
                "Mend the notebook in JupyterLab; docs/exercises.md shows its cells."
            ) from error
        # Students' code will run nearby, and needs only the data files.
        (scratch / notebook).unlink()
    return scratch / EXERCISES


def _plain_json(path: Path) -> bytes:
    """nbgrader reads neither a byte-order mark nor UTF-16, and does not say where JSON breaks."""
    try:
        return json.dumps(json.loads(path.read_bytes())).encode()
    except UnicodeDecodeError as error:
        raise GpuLabError(f"{path} is not in UTF-8 ({error}). Save it again as UTF-8.") from None
    except ValueError as error:
        raise GpuLabError(
            f"{path} is not whole JSON ({error}). Mend that line, or go back to an earlier copy."
        ) from None


def convert(
    converter: type[BaseConverter], root: Path, exercise: str, student: str, config: Config
) -> None:
    """Run one of nbgrader's converters here, without its log."""
    settings = Config()
    configure(settings)
    settings.merge(config)
    place = CourseDirectory(
        config=settings, root=str(root), assignment_id=exercise, student_id=student
    )
    errors = _ErrorLog()
    try:
        converter(coursedir=place, config=settings, log=errors.logger).start()
    except NbGraderException as error:
        raise GpuLabError(errors.first or str(error)) from error


class _ErrorLog(logging.Handler):
    """Keeps the first error that nbgrader logs, since it raises only "see above"."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.first = ""
        self.logger = logging.Logger("nbgrader")
        self.logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if not self.first and text.startswith("Traceback"):
            # The exception is the first line at the margin after the last frame.
            lines = text[text.rindex("\n  File ") + 1 :].splitlines()
            self.first = next(line for line in lines if not line.startswith(" "))
