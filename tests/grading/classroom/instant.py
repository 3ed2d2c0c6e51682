"""A class that is graded with no kernel and no process, for tests of what happens to its marks."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from nbformat import v4
from nbgrader.api import Gradebook
from nbgrader.utils import determine_grade, is_grade, is_locked, is_solution

from gpulab.grading.classroom.course import files, generate
from gpulab.grading.classroom.layout import notebook_in
from gpulab.grading.classroom.marking import Autograded
from gpulab.grading.classroom.steps.reading import grade_id, read_notebook
from gpulab.grading.classroom.steps.restoring import restore
from tests.grading.classroom import tiny

_generated = {}


def generate_once(course, names, scratch, database=False):
    """nbgrader makes the same files of the same solutions, and is slow about it."""
    key = (database, *(notebook_in(course / "solutions" / name).read_bytes() for name in names))
    if key not in _generated:
        generate(course, names, scratch, database)
        _generated[key] = {path: (scratch / path).read_bytes() for path in files(scratch)}
    for path, content in _generated[key].items():
        tiny.save(scratch / path, content)
    return scratch / "exercises"


@cache
def hidden_checks(database):
    with closing(sqlite3.connect(":memory:")) as book:
        book.deserialize(database)
        return dict(book.execute("SELECT name, source FROM source_cell"))


def mark(job):
    """Runs the cells here, with the hidden checks from the job's own database."""
    blank = read_notebook(notebook_in(job.template / "exercises" / job.exercise).read_bytes())
    nb, names = restore(job.notebook, blank), {}
    sources = hidden_checks((job.template / "gradebook.db").read_bytes())
    for cell in (cell for cell in nb.cells if cell.cell_type == "code"):
        source = sources[grade_id(cell)] if is_locked(cell) else cell.source
        try:
            if source[:1].isdigit():
                result = {"text/plain": str(eval(source, names))}
                cell.outputs = [v4.new_output("execute_result", result)]
            else:
                exec(source, names)
        except Exception as error:
            cell.outputs = [v4.new_output("error", ename="", evalue="", traceback=[repr(error)])]
    scores = {grade_id(cell): determine_grade(cell)[0] for cell in filter(is_grade, nb.cells)}
    comments = dict.fromkeys(map(grade_id, filter(is_solution, nb.cells)))
    return Autograded(json.dumps(nb), scores, comments)


def mark_all(jobs, workers):
    yield from ((key, mark(job)) for key, job in jobs.items())


class Term:
    """The class in `term/`, as its instructor handles it."""

    def __init__(self, cli, course, folder):
        self.cli, self.course, self.folder = cli, course, folder
        self.sheet = folder / "grades.csv"

    def grade(self, files=None, *flags, name="in.zip"):
        """Grade a download of these files, or else the class as it stands."""
        source = self.folder
        if files:
            contents = {n: c if isinstance(c, bytes) else tiny.dumps(c) for n, c in files.items()}
            source = tiny.save(Path(name), tiny.zipped(contents))
        said = self.cli("grade", source, "--course", self.course, "--out", self.folder, *flags)
        assert said.status == 0, said.err
        return said

    def lines(self):
        return list(csv.DictReader(io.StringIO(self.sheet.read_text("utf-8-sig"))))

    def row(self, student, exercise=tiny.NAME):
        [row] = [r for r in self.lines() if (r["student"], r["exercise"]) == (student, exercise)]
        return row

    def scores(self):
        return {row["student"]: row["score"] for row in self.lines()}

    def page(self, student, exercise=tiny.NAME):
        return (self.folder / self.row(student, exercise)["feedback"]).read_text("utf-8")

    def save(self, lines, encoding="utf-8-sig", **dialect):
        columns = list({column: None for line in lines for column in line})
        with open(self.sheet, "w", encoding=encoding, newline="") as file:
            writer = csv.DictWriter(file, columns, **dialect)
            writer.writeheader()
            writer.writerows(lines)

    def type(self, student, cells, exercise=tiny.NAME):
        row = self.row(student, exercise)
        self.save([line | cells if line == row else line for line in self.lines()])

    def book(self):
        """The database as Formgrader opens it."""
        return Gradebook(f"sqlite:///{self.folder / 'gradebook.db'}", "gpulab")

    def mend(self, change):
        solution = tiny.solution()
        change(solution)
        tiny.save(self.course / "solutions" / tiny.NAME / f"{tiny.NAME}.ipynb", solution)
