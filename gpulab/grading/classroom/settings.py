"""nbgrader's settings for a gpulab course."""

import os
import sysconfig
import warnings

from nbgrader import preprocessors as stock
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from gpulab.grading.classroom.feedback import FeedbackExporter, markdown_as_text
from gpulab.grading.classroom.gradebook.lateness import KeepLatePenalties
from gpulab.grading.classroom.gradebook.store import COURSE_ID
from gpulab.grading.classroom.layout import EXERCISES, SOLUTIONS
from gpulab.grading.classroom.steps.clearing import ClearAnswers, TidyUp
from gpulab.grading.classroom.steps.executing import ExecuteWithinLimits
from gpulab.grading.classroom.steps.leaks import RefuseLeaks
from gpulab.grading.classroom.steps.reading import TolerantExporter
from gpulab.grading.classroom.steps.renaming import rename_submission
from gpulab.grading.classroom.steps.restoring import RestoreCells
from gpulab.grading.tracking.attempts import PROGRESS_FILE


def configure(c: Config) -> None:
    """Set nbgrader up for this layout. Call it in `nbgrader_config.py`, before your own lines."""
    # nbgrader runs `alembic` to make its database, and the environment may not be activated.
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    # SQLAlchemy says this of nbgrader's every submission, which is saved all the same.
    warnings.filterwarnings("ignore", "Object of type .* not in session", module="nbgrader")

    c.CourseDirectory.course_id = COURSE_ID
    c.CourseDirectory.source_directory = SOLUTIONS
    c.CourseDirectory.release_directory = EXERCISES
    c.CourseDirectory.ignore = [*CourseDirectory().ignore, PROGRESS_FILE]

    # A clone already has `exercises/`, and nbgrader would skip it and leave its database empty.
    c.GenerateAssignment.force = True
    c.GenerateAssignment.preprocessors = [
        stock.IncludeHeaderFooter,
        RefuseLeaks,
        stock.InstantiateTests,
        stock.LockCells,
        ClearAnswers,
        stock.ClearOutput,
        stock.CheckCellMetadata,
        stock.ComputeChecksums,
        stock.SaveCells,
        stock.ClearHiddenTests,
        stock.ClearMarkScheme,
        TidyUp,
        stock.ComputeChecksums,
        stock.CheckCellMetadata,
    ]
    c.ClearMarkScheme.enforce_metadata = False

    def before_grading(assignment: str, student: str, notebooks: list[str]) -> None:
        # nbgrader calls this in the course's folder.
        rename_submission(notebooks, CourseDirectory(config=c, root=os.getcwd()).db_url)

    c.Autograde.pre_convert_hook = before_grading
    c.Autograde.exporter_class = TolerantExporter
    c.Autograde.sanitize_preprocessors = [
        RestoreCells,
        stock.OverwriteKernelspec,
        stock.OverwriteCells,
        stock.CheckCellMetadata,
    ]
    c.Autograde.autograde_preprocessors = [
        ExecuteWithinLimits,
        stock.SaveAutoGrades,
        KeepLatePenalties,
        stock.CheckCellMetadata,
    ]

    c.GenerateFeedback.exporter_class = FeedbackExporter
    c.GenerateFeedback.preprocessors = []
    c.HTMLExporter.filters = {"markdown2html": markdown_as_text}
