"""One run of `gpulab grade` on a class, in the order that keeps every mark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from gpulab.grading.classroom.batch import ClassGrader
from gpulab.grading.classroom.folder import GradesFolder, write
from gpulab.grading.classroom.gradebook.store import ClassBook
from gpulab.grading.classroom.lms.roster import Roster
from gpulab.grading.classroom.lms.upload import ImportFile, make_upload
from gpulab.grading.classroom.platforms import in_utc
from gpulab.grading.classroom.receiving import Download, receive
from gpulab.grading.classroom.reports import migration
from gpulab.grading.classroom.reports.publishing import Publisher
from gpulab.grading.classroom.reports.rows import Row


@dataclass(frozen=True)
class Decisions:
    """What the instructor has decided in this run. The class remembers each."""

    due: dict[str, datetime] = field(default_factory=dict)
    late_percent: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The title of each exercise's column on the platform."""


class GradingRun:
    def __init__(
        self, folder: GradesFolder, book: ClassBook, grader: ClassGrader, publisher: Publisher
    ) -> None:
        self._folder, self._book = folder, book
        self.grader, self.publisher = grader, publisher
        self.rows: list[Row] = []

    def prepare(self, download: Download | None, decisions: Decisions) -> list[str]:
        """Take in all that is new, and find what needs grading. Returns warnings."""
        book, warnings = self._book, []
        old = migration.old_rows(self._folder, book)
        self.grader.update_exercises(only_new=True)
        warnings += migration.move_in(old, book) if old else []
        for exercise, due in decisions.due.items():
            book.find_assignment(exercise).duedate = in_utc(due)
        # Edits are to the checks that grades.csv showed, so they go in before those change.
        self.publisher.read_edits()
        if decisions.late_percent is not None:
            book.keep("class", "late_percent", decisions.late_percent)
        for exercise, title in decisions.columns.items():
            book.keep("column", exercise, title or None)
        book.db.commit()
        self.grader.update_exercises()
        warnings += receive(download, self._folder, book) if download else []
        self.grader.find_waiting()
        return warnings + self._missing_deadlines()

    def _missing_deadlines(self) -> list[str]:
        """Where the late penalty would apply, if only the exercise had a deadline."""
        if not self._book.recall("class", "late_percent"):
            return []
        return [
            f"No one counts as late in {each.name}: give --exercise {each.name} a --due."
            for each in self._book.assignments
            if not each.duedate and any(submission.timestamp for submission in each.submissions)
        ]

    def grade(self, workers: int, finished: Callable[[], object]) -> None:
        """However it ends, the reports say how far it came."""
        if self.grader.waiting:
            self.publisher.publish()
        try:
            self.grader.run(workers, finished)
        finally:
            self._book.db.rollback()
            self.rows = self.publisher.publish()
            for outdated in self._folder.root.glob("upload-to-*.csv"):
                outdated.unlink()

    def export(self, roster: Roster, only: str | None) -> tuple[Path, ImportFile]:
        named = self._book.recall_all("column")
        if only:  # The total would then be that of one exercise.
            named = {name: title for name, title in named.items() if name == only}
        upload = make_upload(
            roster, [row for row in self.rows if only in (None, row.exercise)], named
        )
        path = self._folder.root / f"upload-to-{roster.format.platform.lower()}.csv"
        write(path, upload.content)
        return path, upload
