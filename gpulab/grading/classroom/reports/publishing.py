"""Writes a class's reports from its gradebook, once it has taken in the edits to grades.csv."""

import hashlib
from pathlib import Path

from gpulab.grading.classroom.folder import GradesFolder, write
from gpulab.grading.classroom.gradebook.lateness import settle
from gpulab.grading.classroom.gradebook.store import ClassBook
from gpulab.grading.classroom.rendering import student_page
from gpulab.grading.classroom.reports.edits import take_edits
from gpulab.grading.classroom.reports.overview import class_page
from gpulab.grading.classroom.reports.rows import Row, by_student, read_rows
from gpulab.grading.classroom.reports.sheet import line, sheet, totals


class Publisher:
    """Keeps grades.csv, totals.csv and the pages in step with the gradebook through one run."""

    def __init__(self, folder: GradesFolder, book: ClassBook, seed: str, lessons: Path) -> None:
        self._folder, self._book, self._seed, self._lessons = folder, book, seed, lessons
        last = book.recall("class", "sheet") or {}
        self._written, self._at_start = last.get("digest"), set(last.get("revisions", []))
        self._read = self._written
        self.warnings: list[str] = []
        self.earlier: list[Path] = []
        """Where this run has put copies of what it replaced."""

    def _digest(self) -> str | None:
        path = self._folder.sheet
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None

    def read_edits(self) -> None:
        if (digest := self._digest()) not in (None, self._read):
            self._read = digest
            self.warnings += take_edits(self._folder, self._book)

    def publish(self) -> list[Row]:
        rows = self._write_sheet()
        folder, pages = self._folder, {}
        for theirs in by_student(rows).values():
            reports = [(row.exercise, row.report) for row in theirs]
            pages[folder.feedback / theirs[0].page] = student_page(theirs[0].student.name, reports)
        for path in set(folder.feedback.glob("*.html")) - pages.keys():
            path.unlink()
        for path, page in pages.items():
            write(path, page.encode())
        write(folder.totals, totals(rows))
        write(folder.overview, class_page(folder.root, rows, self._lessons).encode())
        return rows

    def _write_sheet(self) -> list[Row]:
        book = self._book
        while True:
            self.read_edits()
            for entry in book.entries():
                settle(entry)
            book.db.commit()
            rows = read_rows(self._folder, book)
            lines = [line(row, self._seed) for row in rows]
            for row, cells in zip(rows, lines, strict=True):
                book.keep("line", cells["revision"], [row.key, cells])
            book.db.commit()
            if self._digest() in (None, self._read):  # Else it was saved again in the meantime.
                break
        revisions = [cells["revision"] for cells in lines]
        lost = self._read != self._written or not self._at_start <= set(revisions)
        if lost and self._folder.sheet.exists():
            self.earlier.append(self._folder.keep_earlier())
            self._at_start = set()
        write(self._folder.sheet, content := sheet(lines))
        self._read = self._written = hashlib.sha256(content).hexdigest()
        book.keep("class", "sheet", {"digest": self._written, "revisions": revisions})
        book.db.commit()
        return rows
