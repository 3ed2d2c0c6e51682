"""The folder of one class. It is an nbgrader course, so Formgrader opens it as it is."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry
from gpulab.grading.classroom.layout import AUTOGRADED, DATABASE, OLD_STATE, SOLUTIONS, SUBMITTED
from gpulab.grading.classroom.processes import CellLimits
from gpulab.grading.classroom.release import refuse_unless_empty
from gpulab.saving import write_whole

_CONFIG = """\
# nbgrader's commands and Formgrader read this file. Add settings of your own at its end.
from gpulab.grading.classroom import configure

c = globals()["c"]
configure(c)
"""
_RUNNER = "ExecuteWithinLimits"


@dataclass(frozen=True)
class GradingSettings:
    """All that a grade depends on, besides the submission and the installed packages."""

    course: Path
    seed: str
    limits: CellLimits


class GradesFolder:
    """Where a class keeps its database, its notebooks and its reports."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.database, self.old_state = root / DATABASE, root / OLD_STATE
        self.sheet, self.totals = root / "grades.csv", root / "totals.csv"
        self.feedback, self.overview = root / "feedback", root / "class.html"
        # nbgrader reads this file too, so Formgrader's Autograde gives the same marks.
        self._settings = root / "nbgrader_config.json"
        if not (self.database.is_file() or self.old_state.is_dir()):
            refuse_unless_empty(root)

    def settings(
        self, course: Path, seed: str | None, seconds: int | None, nbytes: int | None
    ) -> GradingSettings:
        """What is not given is as in the last run. A class's first seed is a random one."""
        last = _read_json(self._settings).get(_RUNNER, {})
        old_seed = _read_json(self.old_state / "seed.json").get("value")
        limits = CellLimits(
            seconds or last.get("cell_seconds", CellLimits.cell_seconds),
            nbytes or last.get("memory_bytes", CellLimits.memory_bytes),
        )
        seed = seed or last.get("seed") or old_seed or f"s{os.urandom(8).hex()}"
        return GradingSettings(course, str(seed), limits)

    @contextmanager
    def open(self, settings: GradingSettings) -> Iterator[ClassBook]:
        """The class's database. Whatever the folder lacks is made."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            with ClassBook(f"sqlite:///{self.database}") as book:
                runner = {_RUNNER: {"seed": settings.seed} | asdict(settings.limits)}
                write(self._settings, json.dumps(_read_json(self._settings) | runner).encode())
                add_config(self.root)
                self._link(settings.course / SOLUTIONS)
                yield book
        except DatabaseError as error:
            raise GpuLabError(
                f"{self.database} cannot be used ({error.orig}). If another run has it, wait for "
                "that to end; if it is damaged, put back a copy of it."
            ) from error

    def _link(self, solutions: Path) -> None:
        """Formgrader lists the exercises that it finds here."""
        link = self.root / SOLUTIONS
        if link.resolve() == solutions.resolve():
            return
        if link.is_symlink():
            link.unlink()
        try:
            link.symlink_to(os.path.relpath(solutions.resolve(), self.root), True)
        except (OSError, ValueError):  # Windows wants special rights for a link.
            for exercise in filter(Path.is_dir, solutions.iterdir()):
                (link / exercise.name).mkdir(parents=True, exist_ok=True)

    def submitted(self, entry: Entry) -> Path:
        return self._notebook(SUBMITTED, entry)

    def autograded(self, entry: Entry) -> Path:
        return self._notebook(AUTOGRADED, entry)

    def _notebook(self, step: str, entry: Entry) -> Path:
        notebook = entry.book.exercise(entry.exercise)
        name = notebook.name if notebook else entry.exercise
        return self.root / step / entry.student / entry.exercise / f"{name}.ipynb"

    def keep_earlier(self) -> Path:
        """Copy grades.csv and the pages aside."""
        earlier = self.root / "earlier"
        places = (earlier / str(n) for n in range(1, len([*earlier.glob("*")]) + 2))
        place = next(place for place in places if not place.exists())
        for path in [self.sheet, *self.feedback.glob("*.html")]:
            (copy := place / path.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
        return place


def add_config(root: Path) -> None:
    """Give a folder the file that sets nbgrader up for gpulab, unless it has one."""
    if not (config := root / "nbgrader_config.py").exists():
        write(config, _CONFIG.encode())


def write(path: Path, content: bytes) -> None:
    """Replace a file in one step, unless it is right already."""
    try:
        if not path.is_file() or path.read_bytes() != content:
            write_whole(path, content)
    except PermissionError as error:  # On Windows, Excel locks a file while it shows it.
        raise GpuLabError(
            f"{path} cannot be replaced ({error.strerror}). Close any program that has it open, "
            "or make its folder writable, and run this again: finished grades are kept."
        ) from error


def _read_json(path: Path) -> dict:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise GpuLabError(
            f"{path} is damaged ({error}). Delete it, and give the --seed that grades.csv shows."
        ) from None
