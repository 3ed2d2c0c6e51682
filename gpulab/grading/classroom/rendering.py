"""Fills the templates. A page is one file that loads nothing and runs no script."""

from functools import cache
from pathlib import Path

import jinja2

from gpulab.grading.classroom.report import SubmissionReport


def student_page(student: str, reports: list[tuple[str, SubmissionReport]]) -> str:
    """One student's page, with a part for each exercise."""
    return render("student.html", student=student, reports=reports)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["points"] = lambda number: f"{round(number, 2):g}"
    return environment
