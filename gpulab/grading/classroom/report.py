"""How a submission went, as plain data that holds nothing a student may not see."""

from dataclasses import dataclass, field, replace
from typing import Any

from gpulab.grading.diagnoses import BROKEN_CHECK, CheckDiagnosis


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
    written: bool = False
    """Whether it is for a person to mark."""
    automatic: float | None = None
    """What the check gave, which a person may have changed."""
    diagnosis: CheckDiagnosis | None = None

    @property
    def broken(self) -> bool:
        return self.diagnosis == BROKEN_CHECK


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
    """The tasks' points and the adjustment, less the late penalty."""
    max_score: float | None = None
    adjustment: float = 0
    days_late: int = 0
    extension_days: float = 0
    late_penalty: float = 0
    comment: str = ""

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "SubmissionReport":
        """From the state that gpulab 0.1.0 saved, where only a written answer had no score."""
        entries = [CellFeedback(**each, written=each["score"] is None) for each in saved["entries"]]
        return replace(cls(**saved), entries=entries)

    @property
    def scored(self) -> list[CellFeedback]:
        return [entry for entry in self.entries if entry.points is not None]

    @property
    def unmarked(self) -> list[CellFeedback]:
        return [entry for entry in self.scored if entry.score is None]

    @property
    def tasks(self) -> list[TaskScore]:
        checks: dict[str, list[CellFeedback]] = {}
        for entry in self.scored:
            checks.setdefault(entry.task or entry.part.capitalize(), []).append(entry)
        return [self._task(title, scored) for title, scored in checks.items()]

    def _task(self, title: str, scored: list[CellFeedback]) -> TaskScore:
        start = next(i for i, e in enumerate(self.entries) if e.heading == title or e is scored[0])
        scores = [entry.score for entry in scored if entry.score is not None]
        score = sum(scores) if len(scores) == len(scored) else None
        return TaskScore(title, start, sum(entry.points or 0 for entry in scored), score)
