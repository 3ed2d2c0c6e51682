"""nbgrader's gradebook, with one more table for what nbgrader has no column for."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from nbgrader import api
from nbgrader.dbutil import ALEMBIC_DIR
from sqlalchemy import (
    JSON,
    Column,
    MetaData,
    String,
    Table,
    create_engine,
    delete,
    insert,
    inspect,
    select,
)
from sqlalchemy.pool import NullPool

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.naming import Student

VERSION = 1
COURSE_ID = "gpulab"

_TABLE = Table(
    "gpulab",
    MetaData(),
    Column("kind", String(32), primary_key=True),
    Column("name", String(512), primary_key=True),
    Column("value", JSON),
)


@dataclass(frozen=True)
class Record:
    """What gpulab knows of a submission, beside its marks."""

    name: str = ""
    id: str = ""
    platform: str = ""
    """The student, as this submission's download had them."""
    download: str = ""
    file: str = ""
    late: bool = False
    """Canvas says only that a file is late, and not by how much."""
    notes: list[str] = field(default_factory=list)
    received: list[str] = field(default_factory=list)
    """The digest of each notebook that has been handed in, the present one last."""
    status: str = ""
    """Empty once it is graded: the autograded notebook then says how that went."""
    failure: str = ""
    graded_with: str = ""
    """A digest of all that the automatic marks depend on."""
    kit_version: str = ""
    profile: str = ""
    seed: str = ""
    flagged: bool = False
    """Whether what a person marked has changed since."""
    automatic_penalty: float | None = None
    """If nbgrader's column holds another late penalty, a person put it there."""
    typed: dict[str, str] = field(default_factory=dict)
    """The text that the instructor keeps in grades.csv, by column."""
    report: dict[str, Any] | None = None
    """What gpulab 0.1.0 kept of a submission in place of its notebook."""


def create_database(db_url: str) -> None:
    """Make nbgrader's tables in a database that has none. nbgrader would take seconds over it."""
    engine = create_engine(db_url, poolclass=NullPool)
    with engine.begin() as connection:
        if not inspect(connection).get_table_names():
            api.Base.metadata.create_all(connection)
            MigrationContext.configure(connection).stamp(ScriptDirectory(ALEMBIC_DIR), "head")


class ClassBook(api.Gradebook):
    """One class's database. Changes last once they are committed."""

    def __init__(self, db_url: str) -> None:
        create_database(db_url)
        super().__init__(db_url, COURSE_ID)
        _TABLE.create(self.engine, checkfirst=True)
        if (version := self.recall("class", "version")) is None:
            self.keep("class", "version", VERSION)
            self.db.commit()
        elif version > VERSION:
            self.close()
            raise GpuLabError(f"{db_url} was written by a later gpulab. Update this one.")

    def recall(self, kind: str, name: str) -> Any:
        """What `keep` was last given under this name, or None."""
        found = select(_TABLE.c.value).where(_TABLE.c.kind == kind, _TABLE.c.name == name)
        return self.db.execute(found).scalar()

    def recall_all(self, kind: str) -> dict[str, Any]:
        found = select(_TABLE.c.name, _TABLE.c.value).where(_TABLE.c.kind == kind)
        return dict(self.db.execute(found).all())

    def keep(self, kind: str, name: str, value: object) -> None:
        """Store what JSON can hold. None removes it."""
        self.db.execute(delete(_TABLE).where(_TABLE.c.kind == kind, _TABLE.c.name == name))
        if value is not None:
            self.db.execute(insert(_TABLE).values(kind=kind, name=name, value=value))

    def named_students(self) -> dict[str, Student]:
        """By nbgrader's id, which is also the name of one that nbgrader alone has seen."""
        known = self.recall_all("student")
        return {each.id: Student(*known.get(each.id, [each.id])) for each in self.students}

    def enrol(self, student: Student) -> str:
        """Add a student. Returns their id, which nbgrader puts into paths, patterns and URLs."""
        stem = re.sub(r"[^\w.@-]+", "_", f"{student.name} {student.id}".strip())[:80].strip(".")
        taken = {each.id.casefold() for each in self.students} | {""}
        ids = [stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2))]
        new = next(each for each in ids if each.casefold() not in taken)
        self.db.add(api.Student(id=new, lms_user_id=student.id or None))
        self.keep("student", new, [student.name, student.id, student.platform])
        return new

    def exercise(self, name: str) -> api.Notebook | None:
        """The notebook of an exercise whose cells are known."""
        found = self.db.query(api.Notebook).join(api.Assignment)
        return found.filter(api.Assignment.name == name).first()

    def notebook_marks(self, exercise: str) -> list[api.SubmittedNotebook]:
        notebook = self.exercise(exercise)
        return notebook.submissions if notebook else []

    def entries(self) -> list["Entry"]:
        """Every submission, with those for which no exercise is known."""
        names = self.db.query(api.SubmittedAssignment.student_id, api.Assignment.name)
        pairs = {tuple(pair) for pair in names.join(api.Assignment)}
        records = self.recall_all("record")
        pairs |= {(each.id, "") for each in self.students if f"{each.id}/" in records}
        return [Entry(self, *pair) for pair in sorted(pairs)]


class Entry:
    """One student's submission of one exercise: a row of the gradebook."""

    def __init__(self, book: ClassBook, student: str, exercise: str) -> None:
        self.book, self.student, self.exercise = book, student, exercise
        self._name = f"{student}/{exercise}"

    @property
    def record(self) -> Record:
        return Record(**self.book.recall("record", self._name) or {})

    def update(self, **changes: Any) -> None:
        self.book.keep("record", self._name, asdict(replace(self.record, **changes)))

    def flag(self, grade: api.Grade) -> None:
        """Ask for another look at a person's mark. Formgrader's Resolve button answers."""
        grade.needs_manual_grade = True
        self.update(flagged=True)

    def remove(self) -> None:
        self.book.keep("record", self._name, None)
        if self.marks:
            self.book.remove_submission(self.exercise, self.student)

    @property
    def marks(self) -> api.SubmittedNotebook | None:
        """nbgrader's row, with the grades and comments under it."""
        found = self.book.db.query(api.SubmittedNotebook).join(api.SubmittedAssignment)
        mine = found.filter(api.SubmittedAssignment.student_id == self.student)
        return mine.join(api.Assignment).filter(api.Assignment.name == self.exercise).first()

    def create(self) -> api.SubmittedNotebook | None:
        """The marks, new and empty if need be. None if the exercise's cells are not known."""
        if (marks := self.marks) or not (notebook := self.book.exercise(self.exercise)):
            return marks
        submission = api.SubmittedAssignment(student_id=self.student)
        marks = api.SubmittedNotebook(assignment=submission)
        self.book.db.add(marks)
        submission.assignment, marks.notebook = notebook.assignment, notebook
        add_missing_marks(marks)
        return marks


def add_missing_marks(marks: api.SubmittedNotebook) -> None:
    """Give a submission a grade and a comment for each cell of its exercise that takes one."""
    notebook = marks.notebook
    for rows, kind, cells in (
        (marks.grades, api.Grade, notebook.grade_cells),
        (marks.comments, api.Comment, notebook.solution_cells),
    ):
        present = {row.cell_id for row in rows}
        wanted = [cell.id for cell in cells + notebook.task_cells]
        rows.extend(kind(cell_id=cell) for cell in wanted if cell not in present)


def points(grade: api.Grade) -> float | None:
    """A person's mark, or else the automatic one. Extra credit is counted apart."""
    return grade.auto_score if grade.manual_score is None else grade.manual_score


def earned(marks: api.SubmittedNotebook) -> float:
    """The sum before any late penalty."""
    return sum((points(grade) or 0) + (grade.extra_credit or 0) for grade in marks.grades)


def by_hand(grade: api.Grade) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)
