"""Autogrades the notebooks of a class that have no marks yet, or whose marks are out of date."""

import hashlib
import json
from collections.abc import Callable
from contextlib import closing
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from nbformat import NotebookNode
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory

import gpulab
from gpulab.errors import GpuLabError
from gpulab.grading import PROFILE_NAME
from gpulab.grading.classroom.course import files, generate
from gpulab.grading.classroom.folder import GradesFolder, GradingSettings, write
from gpulab.grading.classroom.gradebook.automatic import save_scores, set_aside
from gpulab.grading.classroom.gradebook.cells import copy_cells
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry, create_database
from gpulab.grading.classroom.layout import DATABASE, EXERCISES, SOLUTIONS, SUBMITTED, notebook_in
from gpulab.grading.classroom.marking import Autograded, GradingJob
from gpulab.grading.classroom.pool import mark_all
from gpulab.grading.classroom.statuses import FAILED, PENDING, UNREADABLE
from gpulab.grading.classroom.steps.reading import read_notebook


class ClassGrader:
    """Grades some of a class's exercises. `scratch` has to last as long as it does."""

    def __init__(
        self,
        exercises: list[str],
        settings: GradingSettings,
        folder: GradesFolder,
        book: ClassBook,
        scratch: Path,
    ) -> None:
        self._settings, self._folder, self._book, self._scratch = settings, folder, book, scratch
        solutions = settings.course / SOLUTIONS
        self._graders = {name: _kit() + _digest(solutions / name) for name in exercises}
        self.waiting: dict[str, tuple[Entry, NotebookNode]] = {}
        self.reused = 0

    @cached_property
    def _template(self) -> Path:
        """A course with these exercises and no students, which each job gets a copy of."""
        self._scratch.mkdir()
        create_database(f"sqlite:///{self._scratch / DATABASE}")
        generate(self._settings.course, [*self._graders], self._scratch, database=True)
        return self._scratch

    def update_exercises(self, only_new: bool = False) -> None:
        """Give the class each exercise as it now is."""
        for name, grader in self._graders.items():
            known = self._book.exercise(name) is not None
            if known and (only_new or self._book.recall("exercise", name) == grader):
                continue
            with Gradebook(f"sqlite:///{self._template / DATABASE}") as fresh:
                copy_cells(fresh.find_assignment(name).notebooks[0], self._book)
            released = self._template / EXERCISES / name
            for path in files(released):
                write(self._folder.root / EXERCISES / name / path, (released / path).read_bytes())
            self._book.keep("exercise", name, grader)
            self._book.db.commit()

    def find_waiting(self) -> None:
        """Look through `submitted/`, which nbgrader's exchange may also have filled."""
        for place in sorted((self._folder.root / SUBMITTED).glob("*/*")):
            if place.name in self._graders and notebook_in(place).exists():
                self._book.update_or_create_student(place.parent.name)
                self._look_at(Entry(self._book, place.parent.name, place.name), place)
                self._book.db.commit()

    def _look_at(self, entry: Entry, place: Path) -> None:
        marks = entry.create()
        assert marks
        if handed_in := CourseDirectory().get_existing_timestamp(str(place)):
            marks.assignment.timestamp = handed_in
        try:
            notebook = read_notebook(notebook_in(place).read_bytes())
        except GpuLabError as error:
            entry.update(status=UNREADABLE, notes=[f"Not graded, as {error}."])
            return
        key = self._key(entry.exercise, entry.student, notebook.cells)
        record = entry.record
        if (
            record.graded_with == key
            and not record.status
            and self._folder.autograded(entry).exists()
        ):
            self.reused += 1
        else:
            self.waiting[key] = entry, notebook
            entry.update(status=PENDING, failure="")

    def _key(self, exercise: str, *more: object) -> str:
        facts = [self._graders[exercise], self._settings.seed, self._settings.limits, *more]
        return hashlib.sha256(json.dumps(facts, default=repr).encode()).hexdigest()

    def _job(self, exercise: str, notebook: NotebookNode) -> GradingJob:
        seed, limits = self._settings.seed, self._settings.limits
        return GradingJob(self._template, exercise, notebook, seed, limits)

    def run(self, workers: int, finished: Callable[[], object]) -> None:
        """Grade what is waiting. Each result is saved as it comes."""
        jobs = {key: self._job(entry.exercise, nb) for key, (entry, nb) in self.waiting.items()}
        with closing(mark_all(jobs, workers)) as results:
            for key, result in results:
                self._save(self.waiting[key][0], key, result)
                finished()
        self._try_solutions(workers)

    def _save(self, entry: Entry, key: str, result: Autograded) -> None:
        if result.failure:
            entry.update(status=FAILED, failure=f"Grading failed: {result.failure}")
        else:
            write(self._folder.autograded(entry), result.notebook.encode())
            save_scores(entry, result.scores, result.comments)
            made_with = {"kit_version": gpulab.__version__, "profile": PROFILE_NAME}
            entry.update(
                status="", report=None, graded_with=key, seed=self._settings.seed, **made_with
            )
        self._book.db.commit()

    def _try_solutions(self, workers: int) -> None:
        """A check that the solution itself fails is broken, and must cost no student anything."""
        book, solutions = self._book, self._settings.course / SOLUTIONS
        doubted = {
            name: self._key(name)
            for name in self._graders
            if any(marks.failed_tests for marks in book.notebook_marks(name))
        }
        jobs = {
            key: self._job(name, read_notebook(notebook_in(solutions / name).read_bytes()))
            for name, key in doubted.items()
            if book.recall("solution", key) is None
        }
        with closing(mark_all(jobs, workers)) as results:
            for key, result in results:
                if result.failure:
                    raise GpuLabError(
                        f"Grading the solution failed: {result.failure} Run this again."
                    )
                book.keep("solution", key, result.scores)
                book.db.commit()
        for name, key in doubted.items():
            set_aside(book.notebook_marks(name), book.recall("solution", key))
        book.db.commit()


@cache
def _kit() -> str:
    """A clone's code can change while its version stays. NumPy draws the inputs."""
    return " ".join([_digest(Path(gpulab.__file__).parent), version("nbgrader"), version("numpy")])


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in files(folder):
        digest.update(hashlib.sha256(bytes(path) + b"\0" + (folder / path).read_bytes()).digest())
    return digest.hexdigest()
