"""Has nbgrader's own pages show what a student wrote as text.

nbgrader's feedback prints the hidden checks, and both it and Formgrader run a notebook's HTML.
"""

import re
from typing import Any

from nbconvert.exporters import Exporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from gpulab.grading.classroom.gradebook.marked import marked
from gpulab.grading.classroom.gradebook.store import ClassBook, Entry
from gpulab.grading.classroom.rendering import student_page
from gpulab.grading.classroom.steps.reporting import report

_HINT_TAGS = re.compile(r"(?:<p>)?&lt;(/?(?:details|summary))&gt;(?:</p>)?")
"""An exercise folds its hints away with these, which can run nothing."""


class FeedbackExporter(Exporter):
    """Writes the page for `nbgrader generate_feedback`, with the marker's scores and comments."""

    def _file_extension_default(self) -> str:
        return ".html"

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **kw: object) -> Any:
        nb, resources = super().from_notebook_node(nb, resources, **kw)
        names = resources["nbgrader"]
        with ClassBook(names["db_url"]) as book:
            entry = Entry(book, names["student"], names["assignment"])
            name = book.named_students()[entry.student].name
            return student_page(name, [(entry.exercise, marked(report(nb), entry))]), resources


def markdown_as_text(source: str) -> str:
    """Markdown as HTML, in which the writer's own tags are shown and not obeyed."""
    shown = MarkdownWithMath(renderer=IPythonRenderer(escape=True)).render(source)
    return _HINT_TAGS.sub(r"<\1>", shown)
