"""Grades a whole class: finds the submissions, marks those that are new, and writes the results."""

import hashlib
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import gpulab
from gpulab.errors import GpuLabError
from gpulab.grading.classroom.course import exercise_names, files, generate
from gpulab.grading.classroom.layout import SOLUTIONS, notebook_in
from gpulab.grading.classroom.marking import GradingJob
from gpulab.grading.classroom.pool import FAILED, mark_all
from gpulab.grading.classroom.processes import CellLimits
from gpulab.grading.classroom.results import GradesFolder, Row
from gpulab.grading.classroom.steps.reading import read_notebook
from gpulab.grading.classroom.steps.reporting import SubmissionReport
from gpulab.grading.classroom.submissions import Submission, submissions
from gpulab.grading.classroom.uploads import Upload, uploads

PENDING, UNREADABLE = "not graded yet", "unreadable"


@dataclass(frozen=True)
class GradingSettings:
    """All that a grade depends on, besides the submission and the installed packages."""

    course: Path
    seed: str
    limits: CellLimits


class ClassGrader:
    """Grades the submissions that have no result yet. `scratch` has to last as long as it does."""

    def __init__(
        self,
        source: Path,
        only: str | None,
        settings: GradingSettings,
        results: GradesFolder,
        scratch: Path,
    ) -> None:
        self._settings, self._results, self._scratch = settings, results, scratch
        self._submissions, self.strays = self._collect(source, only)
        exercises = {submission.exercise for submission in self._submissions} - {""}
        if len(exercises) == 1:  # It is then plain what those who sent nothing usable were set.
            self._submissions = [replace(s, exercise=min(exercises)) for s in self._submissions]
        graders = {name: _kit() + _digest(settings.course / SOLUTIONS / name) for name in exercises}
        self._keys = [self._key(s, graders.get(s.exercise)) for s in self._submissions]
        self._reports = {key: report for key in self._keys if (report := results.report(key))}
        self.reused = len(self._reports)
        self.waiting = {
            key: GradingJob(
                scratch / "template", s.exercise, s.notebook, settings.seed, settings.limits
            )
            for key, s in zip(self._keys, self._submissions, strict=True)
            if s.notebook is not None and key not in self._reports
        }

    def _collect(self, source: Path, only: str | None) -> tuple[list[Submission], list[Upload]]:
        names = exercise_names(self._settings.course)
        if only is not None and only not in names:
            raise GpuLabError(f"There is no exercise {only!r}. The course has {', '.join(names)}.")
        found = uploads(source)
        folder = generate(self._settings.course, names, self._scratch / "blank")
        blanks = {n: read_notebook(notebook_in(folder / n).read_bytes()) for n in names}
        chosen, strays = submissions(found, blanks, only)
        if not chosen:
            raise GpuLabError(
                f"{source} has no submissions. Give each student a folder in it, or name a zip "
                "from Canvas, Moodle or Blackboard."
            )
        return chosen, strays

    def _key(self, submission: Submission, grader: str | None) -> str:
        cells = submission.notebook.cells if submission.notebook is not None else []
        facts = [submission.student, grader, self._settings.seed, self._settings.limits, cells]
        return hashlib.sha256(json.dumps(facts, default=repr).encode()).hexdigest()

    def run(self, workers: int, finished: Callable[[], object]) -> None:
        """Grade what is waiting. However it ends, the results say how far it came."""
        self._results.keep_seed(self._settings.seed)
        self._results.publish(self.rows(), self._settings.seed)
        try:
            exercises = sorted({job.exercise for job in self.waiting.values()})
            generate(self._settings.course, exercises, self._scratch / "template", database=True)
            with closing(mark_all(self.waiting, workers)) as reports:
                for key, report in reports:
                    self._reports[key] = report
                    if report.status != FAILED:
                        self._results.keep_report(key, report)
                    finished()
        finally:
            self._results.publish(self.rows(), self._settings.seed)

    def rows(self) -> list[Row]:
        rows = []
        for key, submission in zip(self._keys, self._submissions, strict=True):
            if submission.notebook is None:
                report = SubmissionReport(UNREADABLE if submission.broken else "no notebook")
            else:
                report = self._reports.get(key, SubmissionReport(PENDING))
            rows.append((submission, replace(report, notes=report.notes + submission.notes)))
        return rows


@cache
def _kit() -> str:
    """A clone's code can change while its version stays. NumPy draws the inputs."""
    return " ".join([_digest(Path(gpulab.__file__).parent), version("nbgrader"), version("numpy")])


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in files(folder):
        digest.update(hashlib.sha256(bytes(path) + b"\0" + (folder / path).read_bytes()).digest())
    return digest.hexdigest()
