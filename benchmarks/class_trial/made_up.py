"""A private course, and what ten made-up students hand in for it through Brightspace."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[2]
WEEKS = ("01_first_kernel", "05_events_and_races", "09_shared_memory")
LETTERS = "ABCDEFGHIJ"
ESSAY = "Threads come in **whole blocks**. <img src=x onerror=\"document.title='ran'\">"
BROKEN = "assert 2 + 2 == 5\n"

# For each week: the students, the task, and the change to its solution. None leaves it untouched.
MISTAKES = (
    (
        ("BCE", "saxpy", ("if i < out.size:", "if i >= 0:")),
        ("CF", "launch_over", ("(x.size + threads - 1) // threads", "x.size // threads")),
        ("CEH", "milliseconds", None),
    ),
    (
        ("BCFH", "load", ("uploaded[k % 3].synchronize()", "pass")),
        ("CE", "relay", ("computed.wait(down)", "pass")),
        ("C", "save", None),
    ),
    (
        ("BCEF", "smooth", ("    cuda.syncthreads()\n", "")),
        ("CH", "transpose", ("TILE + 1", "TILE + 2")),
        ("BC", "total", None),
    ),
)


def notebook_of(folder, week):
    return folder / WEEKS[week] / f"exercise_{WEEKS[week]}.ipynb"


def write_course(course):
    """The first exercise gains a written answer, and the second a mistake in a hidden check."""
    for name in WEEKS:
        shutil.copytree(ROOT / "solutions" / name, course / "solutions" / name)
    first, second = (notebook_of(course / "solutions", week) for week in (0, 1))
    notebook = nbformat.read(first, 4)
    marks = {"schema_version": 3, "grade_id": "why", "points": 2, "grade": True, "solution": True}
    notebook.cells += [
        nbformat.v4.new_markdown_cell("## In your words\nWhy does a kernel need a guard?"),
        nbformat.v4.new_markdown_cell(
            "Rounding.", metadata={"nbgrader": marks | {"locked": False}}
        ),
    ]
    nbformat.write(notebook, first)
    notebook = nbformat.read(second, 4)
    check = by_name(notebook)["relay-relay_overlaps"]
    check.source = check.source.replace("### END HIDDEN TESTS", f"{BROKEN}### END HIDDEN TESTS")
    nbformat.write(notebook, second)


def mend_check(course):
    path = notebook_of(course / "solutions", 1)
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace(BROKEN, "")
    nbformat.write(notebook, path)


def by_name(notebook):
    return {cell.metadata.get("nbgrader", {}).get("grade_id"): cell for cell in notebook.cells}


def work(folder, week, letter):
    notebook = nbformat.read(notebook_of(folder / "handout/exercises", week), 4)
    solution = by_name(nbformat.read(notebook_of(folder / "my-course/solutions", week), 4))
    changes = {task: change for who, task, change in MISTAKES[week] if letter in who}
    for name, cell in by_name(notebook).items():
        if name and cell.metadata.nbgrader.solution and changes.get(name, ()) is not None:
            right = re.sub(r" *### .*\n?", "", solution[name].source.split("BEGIN MARK SCHEME")[-1])
            cell.source = ESSAY if name == "why" else right.replace(*changes.get(name, ("", "")))
    return json.dumps(notebook)


def write_download(path, files):
    """`files` maps a student's letter and the time of handing in to their notebook."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("index.html", "<html></html>")
        for (letter, time), content in files.items():
            name = f"{7000 + ord(letter)}-44 - Student {letter} - {time} - homework.ipynb"
            archive.writestr(name, content)


def write_roster(path):
    """Student K hands nothing in, and Student J has left the course."""
    titles = ("Lab 1: First kernel", "Lab 5: Events and races", "Lab 9: Shared memory")
    items = ",".join(f"{title} Points Grade <Numeric MaxPoints:12>" for title in titles)
    lines = [f"OrgDefinedId,Username,Last Name,First Name,{items},End-of-Line Indicator"]
    lines += [f"#{ord(c)},#student{c.lower()},{c},Student,,,,#" for c in "ABCDEFGHIK"]
    path.write_text("\n".join(lines), "utf-8")
