"""How a submission went, as plain data that holds nothing a student may not see."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_locked, is_solution, is_task

from gpulab.grading.classroom.steps.outputs import IMAGES
from gpulab.grading.classroom.steps.reading import grade_id
from gpulab.grading.classroom.steps.titles import CellTitle, heading, titles


@dataclass(frozen=True)
class CellFeedback:
    """One cell, as far as a student may see it. It counts for a grade if it has `points`."""

    name: str | None = None
    heading: str | None = None
    source: str = ""
    output: str = ""
    images: list[str] = field(default_factory=list)
    comment: str | None = None
    points: float | None = None
    score: float | None = None
    """None where a person has yet to mark it."""
    task: str = ""
    part: str = ""


@dataclass(frozen=True)
class TaskScore:
    """The cells under one heading that count for a grade, added up."""

    title: str
    start: int
    """Which of the report's entries a link to it leads to."""
    points: float
    score: float | None


@dataclass(frozen=True)
class SubmissionReport:
    """How one submission of one exercise went."""

    status: str
    notes: list[str] = field(default_factory=list)
    entries: list[CellFeedback] = field(default_factory=list)
    score: float | None = None
    max_score: float | None = None

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "SubmissionReport":
        return replace(cls(**saved), entries=[CellFeedback(**entry) for entry in saved["entries"]])

    @property
    def tasks(self) -> list[TaskScore]:
        checks: dict[str, list[CellFeedback]] = {}
        for entry in self.entries:
            if entry.points is not None:
                checks.setdefault(entry.task or entry.part.capitalize(), []).append(entry)
        return [self._task(title, scored) for title, scored in checks.items()]

    def _task(self, title: str, scored: list[CellFeedback]) -> TaskScore:
        start = next(i for i, e in enumerate(self.entries) if e.heading == title or e is scored[0])
        scores = [entry.score for entry in scored if entry.score is not None]
        score = sum(scores) if len(scores) == len(scored) else None
        return TaskScore(title, start, sum(entry.points or 0 for entry in scored), score)


def report(nb: NotebookNode, grades: NotebookNode, marked: bool = True) -> SubmissionReport:
    """From a notebook that has been through nbgrader's `GetGrades`, and `marked` by a person."""
    notes = list(nb.metadata.get("notes", []))
    if grades["late_penalty"]:
        notes.append(f"Late penalty: {grades['late_penalty']:g}.")
    named = titles(nb)
    entries = [entry for cell in nb.cells for entry in _entries(cell, named, marked)]
    waiting = [
        CellTitle(e.task, e.part) for e in entries if e.points is not None and e.score is None
    ]
    if waiting:
        notes.append(f"To be marked by hand: {', '.join(map(str, waiting))}.")
    status = "stopped" if nb.metadata.get("stopped") else "graded"
    return SubmissionReport(status, notes, entries, grades["score"], grades["max_score"])


def _entries(
    cell: NotebookNode, named: dict[str, CellTitle], marked: bool
) -> Iterator[CellFeedback]:
    marks = cell.metadata.get("nbgrader", {})
    scored = is_grade(cell) or is_task(cell)
    if cell.cell_type != "code" and not scored:
        if text := heading(cell, "##+"):
            yield CellFeedback(heading=text)
        return
    outputs = cell.get("outputs", [])
    by_hand = is_task(cell) or is_solution(cell)
    task, part = named.get(grade_id(cell) or "", ("", ""))
    entry = CellFeedback(
        name=grade_id(cell),
        task=task,
        part=part,
        source="" if is_locked(cell) or is_task(cell) else cell.source,
        output="".join(_text(output, is_locked(cell)) for output in outputs).strip("\n"),
        images=[uri for output in outputs for uri in _images(output)],
        comment=marks.get("comment") if scored or marked else None,
        points=marks["points"] if scored else None,
        score=marks["score"] if scored and (marked or not by_hand) else None,
    )
    if scored or entry.source.strip() or entry.output:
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
