"""Runs nbgrader's autograder on one submission, in a course folder of its own."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook
from nbgrader.converters import Autograde
from traitlets.config import Config

from gpulab.grading.classroom.course import convert
from gpulab.grading.classroom.layout import AUTOGRADED, DATABASE, EXERCISES, SUBMITTED, notebook_in
from gpulab.grading.classroom.processes import CellLimits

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


@dataclass(frozen=True)
class Autograded:
    """What nbgrader made of a submission, or else why it made nothing."""

    notebook: str = ""
    """As JSON, with its outputs."""
    scores: dict[str, float | None] = field(default_factory=dict)
    comments: dict[str, str | None] = field(default_factory=dict)
    failure: str = ""


def mark(job: GradingJob, scratch: Path) -> Autograded:
    root = shutil.copytree(job.template, scratch / "course")
    place = Path(_STUDENT, job.exercise, notebook_in(root / EXERCISES / job.exercise).name)
    (root / SUBMITTED / place).parent.mkdir(parents=True)
    (root / SUBMITTED / place).write_text(json.dumps(job.notebook), "utf-8")
    config = Config()
    config.ExecuteWithinLimits.seed = job.seed
    config.ExecuteWithinLimits.cell_seconds = job.limits.cell_seconds
    config.ExecuteWithinLimits.memory_bytes = job.limits.memory_bytes
    config.KeepLatePenalties.enabled = False  # The dates are in the class's own database.
    config.CheckCellMetadata.enabled = False  # It is all restored from the exercise, and checked.
    config.Autograde.permissions = 644  # Windows cannot delete what is read-only.
    convert(Autograde, root, job.exercise, _STUDENT, config)

    with Gradebook(f"sqlite:///{root / DATABASE}") as book:
        marks = book.find_submission_notebook(place.stem, job.exercise, _STUDENT)
        return Autograded(
            (root / AUTOGRADED / place).read_text("utf-8"),
            {grade.name: grade.auto_score for grade in marks.grades},
            {comment.name: comment.auto_comment for comment in marks.comments},
        )
