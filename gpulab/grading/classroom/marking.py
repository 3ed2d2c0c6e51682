"""Runs nbgrader's autograder on one submission, in a course folder of its own."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbgrader.converters import Autograde
from nbgrader.preprocessors import GetGrades
from traitlets.config import Config

from gpulab.grading.classroom.course import convert
from gpulab.grading.classroom.layout import EXERCISES, notebook_in
from gpulab.grading.classroom.processes import CellLimits
from gpulab.grading.classroom.steps.reporting import SubmissionReport, report

# The real name never reaches nbgrader, which puts names into paths and patterns.
_STUDENT = "student"


@dataclass(frozen=True)
class GradingJob:
    """One submission, with all that a process needs to grade it."""

    template: Path
    """A course with nbgrader's database in it, which the submission gets a copy of."""
    exercise: str
    notebook: nbformat.NotebookNode
    seed: str
    limits: CellLimits


def mark(job: GradingJob, scratch: Path) -> SubmissionReport:
    root = shutil.copytree(job.template, scratch / "course")
    place = Path(_STUDENT, job.exercise, notebook_in(root / EXERCISES / job.exercise).name)
    (root / "submitted" / place).parent.mkdir(parents=True)
    (root / "submitted" / place).write_text(json.dumps(job.notebook), "utf-8")
    config = Config()
    config.ExecuteWithinLimits.seed = job.seed
    config.ExecuteWithinLimits.cell_seconds = job.limits.cell_seconds
    config.ExecuteWithinLimits.memory_bytes = job.limits.memory_bytes
    config.Autograde.permissions = 644  # Windows cannot delete what is read-only.
    convert(Autograde, root, job.exercise, _STUDENT, config)

    grades = {"notebook": place.stem, "assignment": job.exercise, "student": _STUDENT}
    grades["db_url"] = f"sqlite:///{root / 'gradebook.db'}"
    graded = nbformat.read(root / "autograded" / place, as_version=4)
    graded, _ = GetGrades().preprocess(graded, {"nbgrader": grades})
    return report(graded, nbformat.from_dict(grades), marked=False)
