"""The folder that grading writes: the gradebook, the pages, and what lets a run resume."""

import csv
import hashlib
import io
import itertools
import json
import re
import shutil
import unicodedata
from dataclasses import asdict
from pathlib import Path

from gpulab import __version__
from gpulab.errors import GpuLabError
from gpulab.grading import PROFILE_NAME
from gpulab.grading.classroom.naming import Student
from gpulab.grading.classroom.release import refuse_unless_empty
from gpulab.grading.classroom.steps.feedback import page
from gpulab.grading.classroom.steps.reporting import SubmissionReport
from gpulab.grading.classroom.submissions import Submission
from gpulab.saving import write_whole

GRADEBOOK_VERSION = 1
STATE_VERSION = 1

Row = tuple[Submission, SubmissionReport]


class GradesFolder:
    """The gradebook, the feedback pages and the saved state of one class."""

    def __init__(self, folder: Path) -> None:
        self.gradebook, self.feedback = folder / "grades.csv", folder / "feedback"
        self._state, self._earlier = folder / ".state", folder / "earlier"
        if not self._state.is_dir():
            refuse_unless_empty(folder)

    def seed(self) -> str | None:
        """The last run's."""
        seed = self._load("seed")
        return seed if isinstance(seed, str) else None

    def keep_seed(self, seed: str) -> None:
        self._save("seed", seed)

    def report(self, key: str) -> SubmissionReport | None:
        saved = self._load(key)
        return SubmissionReport.from_dict(saved) if isinstance(saved, dict) else None

    def keep_report(self, key: str, report: SubmissionReport) -> None:
        self._save(key, asdict(report))

    def _load(self, name: str) -> object:
        """What is damaged, or of another version, is worked out again."""
        try:
            saved = json.loads((self._state / f"{name}.json").read_bytes())
            return saved["value"] if saved["version"] == STATE_VERSION else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _save(self, name: str, value: object) -> None:
        saved = json.dumps({"version": STATE_VERSION, "value": value})
        _write(self._state / f"{name}.json", saved.encode())

    def keep_earlier(self, rows: list[Row], seed: str) -> Path | None:
        """If publishing `rows` would lose a line of the gradebook, copy it and the pages aside."""
        lines = self.gradebook.read_bytes().splitlines() if self.gradebook.exists() else []
        if set(lines) <= set(gradebook(rows, seed).splitlines()):
            return None
        places = (self._earlier / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        shutil.copy2(self.gradebook, place)
        if self.feedback.is_dir():
            shutil.copytree(self.feedback, place / self.feedback.name)
        return place

    def publish(self, rows: list[Row], seed: str) -> None:
        """Replace the gradebook and every page, so that none of an earlier run is among them."""
        _write(self.gradebook, gradebook(rows, seed))
        reports: dict[Student, list[tuple[str, SubmissionReport]]] = {}
        for submission, report in rows:
            reports.setdefault(submission.student, []).append((submission.exercise, report))
        for old in self.feedback.glob("*.html"):
            old.unlink()
        for student, theirs in reports.items():
            _write(self.feedback / page_name(student), page(student.name, theirs).encode())


def page_name(student: Student) -> str:
    """Safe on every system, and different for any two students, whatever their names."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", student.name) if c.isascii())
    slug = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:60] or "student"
    return f"{slug}-{hashlib.sha256(f'{student.name}/{student.id}'.encode()).hexdigest()[:8]}.html"


def gradebook(rows: list[Row], seed: str) -> bytes:
    records = [_record(submission, report, seed) for submission, report in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({column: None for record in records for column in record}))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in record.items()} for record in records)
    # The mark at the start makes Excel read accents rightly.
    return text.getvalue().encode("utf-8-sig")


def _record(submission: Submission, report: SubmissionReport, seed: str) -> dict[str, object]:
    return {
        "student": submission.student.name,
        "id": submission.student.id,
        "exercise": submission.exercise,
        "score": report.score,
        "max_score": report.max_score,
        "status": report.status,
        "late": "yes" if submission.late else "",
        "notes": " ".join(report.notes),
        "file": submission.file,
        "feedback": f"feedback/{page_name(submission.student)}",
        "kit_version": __version__,
        "profile": PROFILE_NAME,
        "seed": seed,
        "format_version": GRADEBOOK_VERSION,
    } | {f"task:{entry.name}": entry.score for entry in report.entries if entry.points is not None}


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, float):
        return f"{round(value, 4):.10g}"
    if not isinstance(value, str):
        return value
    text = re.sub(r"[\x00-\x1f\x7f]", " ", value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _write(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except PermissionError as error:  # On Windows, Excel locks the gradebook while it shows it.
        raise GpuLabError(
            f"{path} cannot be replaced ({error.strerror}). Close any program that has it open, "
            "or make its folder writable, and run this again: finished grades are kept."
        ) from error
