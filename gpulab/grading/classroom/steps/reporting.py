"""Reads an autograded notebook into a report, which has no marks yet."""

import base64
from collections.abc import Iterator

from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_locked, is_solution, is_task

from gpulab.grading.classroom.report import CellFeedback, SubmissionReport
from gpulab.grading.classroom.statuses import GRADED, STOPPED
from gpulab.grading.classroom.steps.outputs import IMAGES
from gpulab.grading.classroom.steps.reading import grade_id
from gpulab.grading.classroom.steps.titles import CellTitle, heading, titles
from gpulab.grading.diagnoses import diagnosis_of


def report(nb: NotebookNode) -> SubmissionReport:
    named = titles(nb)
    entries = [entry for cell in nb.cells for entry in _entries(cell, named)]
    status = STOPPED if nb.metadata.get("stopped") else GRADED
    return SubmissionReport(status, list(nb.metadata.get("notes", [])), entries)


def _entries(cell: NotebookNode, named: dict[str, CellTitle]) -> Iterator[CellFeedback]:
    scored = is_grade(cell) or is_task(cell)
    if cell.cell_type != "code" and not (scored or is_solution(cell)):
        if text := heading(cell, "##+"):
            yield CellFeedback(heading=text)
        return
    outputs = cell.get("outputs", [])
    task, part = named.get(grade_id(cell) or "", ("", ""))
    entry = CellFeedback(
        name=grade_id(cell),
        task=task,
        part=part,
        source="" if is_locked(cell) or is_task(cell) else cell.source,
        output="".join(_text(output, is_locked(cell)) for output in outputs).strip("\n"),
        images=[uri for output in outputs for uri in _images(output)],
        points=cell.metadata.nbgrader["points"] if scored else None,
        written=is_task(cell) or is_solution(cell) or cell.cell_type != "code",
        diagnosis=diagnosis_of(cell),
    )
    if scored or is_solution(cell) or entry.source.strip() or entry.output:
        yield entry


def _text(output: NotebookNode, hidden: bool) -> str:
    if output.output_type == "stream":
        return output.text
    if output.output_type == "error":
        # A traceback quotes the lines around the failure, which may be hidden checks.
        traceback = "\n".join(output.traceback)
        quotes = hidden and "Traceback (most recent call last)" in traceback
        return f"{output.ename}: {output.evalue}\n" if quotes else f"{traceback}\n"
    pictured = any(kind in output.data for kind in IMAGES)
    return "" if pictured else f"{output.data.get('text/plain', '')}\n"


def _images(output: NotebookNode) -> Iterator[str]:
    """Browsers run no script in an SVG that is the source of an image."""
    data = output.get("data", {})
    if svg := data.get("image/svg+xml"):
        yield f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    elif png := data.get("image/png"):
        yield f"data:image/png;base64,{png.strip()}"
