"""The page that a student gets back.

nbgrader's own page prints the hidden checks and runs whatever HTML a notebook holds. This one
shows the student's code and what each check said, all as text.
"""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from nbconvert.exporters import Exporter
from nbformat import NotebookNode, from_dict

from gpulab.grading.classroom.steps.reporting import SubmissionReport, report


class FeedbackExporter(Exporter):
    """Writes the page for `nbgrader generate_feedback`, with the marker's scores and comments."""

    def _file_extension_default(self) -> str:
        return ".html"

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **kw: object) -> Any:
        nb, resources = super().from_notebook_node(nb, resources, **kw)
        grades = from_dict(resources["nbgrader"])
        return page(grades["student"], [(grades["notebook"], report(nb, grades))]), resources


def page(student: str, reports: list[tuple[str, SubmissionReport]]) -> str:
    """One student's page, with a part for each exercise."""
    return _template().render(student=student, reports=reports)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["points"] = lambda number: f"{round(number, 2):g}"
    return environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
