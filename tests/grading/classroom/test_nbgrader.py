"""nbgrader's own commands on this layout, and the page that describes grading."""

import csv
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbgrader.api import Gradebook
from nbgrader.apps import NbGraderApp
from nbgrader.utils import is_solution

from gpulab.cli import gpulab as commands
from gpulab.grading.classroom.processes import CellLimits
from gpulab.grading.classroom.steps.executing import ExecuteWithinLimits
from tests.grading.classroom import tiny

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/grading.md").read_text("utf-8")
FIRST = "01_first_kernel"


def nbgrader(*args):
    """In this process, since nbgrader takes seconds to start."""
    app = NbGraderApp.instance()
    try:
        app.initialize(list(args))
        app.subapp.start()
    finally:
        app.reset()


def test_the_pages_samples_run_and_both_routes_give_one_grade(cli, rows, tmp_path, monkeypatch):
    course = tmp_path / "my-course"
    shutil.copytree(ROOT / "solutions" / FIRST, course / "solutions" / FIRST)
    shutil.copy(ROOT / "nbgrader_config.py", course)
    solution, work = (
        nbformat.read(ROOT / part / FIRST / f"exercise_{FIRST}.ipynb", as_version=4)
        for part in ("solutions", "exercises")
    )
    answers = [cell for cell in work.cells if is_solution(cell)]
    for cell in answers:
        cell.source = tiny.find(solution, cell.id).source
    answers[1].source = "import os; os._exit(1)"
    content = tiny.dumps(work).decode().encode("utf-8-sig")
    # Under the name that it had in 0.1.0, which this course's database does not know.
    tiny.save(course / "submitted/ann" / FIRST / f"{FIRST}.ipynb", content)
    tiny.save(tmp_path / "week1.zip", tiny.zipped({"ann_LATE_7_41_x.ipynb": content}))
    tiny.save(tmp_path / "late.zip", tiny.zipped({"bo_8_42_x.pdf": b""}))
    tiny.save(tmp_path / "roster.csv", b"Student,ID,Section\nAnn,7,A\n")
    servers = []
    monkeypatch.setattr(sys.modules["gpulab.cli.formgrader"], "become", servers.append)

    samples = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    for program, *args in map(shlex.split, samples.splitlines()):
        if program == "cd":
            monkeypatch.chdir(*args)
        elif program == "nbgrader":
            nbgrader(*args)
        else:
            assert (program, cli(*args).status) == ("gpulab", 0), args
            monkeypatch.chdir(tmp_path)

    ours = rows(tmp_path / "spring")["ann"]
    [theirs] = csv.DictReader((course / "marks.csv").read_text().splitlines())
    lost = {name for name, score in ours.items() if name.startswith("task:") and score == "0"}
    assert {name.partition("-")[0] for name in lost} == {f"task:{answers[1].id}"}
    assert 0 < float(ours["score"]) + 1 == float(theirs["score"])
    upload = (tmp_path / "spring/upload-to-canvas.csv").read_text("utf-8")
    assert upload.splitlines()[-1] == f"Ann,7,A,{ours['score']}"
    assert f"--ServerApp.root_dir={tmp_path / 'spring'}" in servers[0]
    made = Path("exercises", FIRST, f"exercise_{FIRST}.ipynb")
    assert made.read_text("utf-8") == (ROOT / made).read_text("utf-8")
    [page] = course.glob("feedback/ann/*/*.html")
    assert "killed its kernel" in page.read_text("utf-8")


def test_a_database_from_0_1_0_grades_todays_notebook_after_an_update(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("courses_0_1_0.zip"), tmp_path)
    course = tmp_path / "my-course"
    for part in ("solutions", "exercises"):
        shutil.rmtree(course / part)
        shutil.copytree(ROOT / part / FIRST, course / part / FIRST)
    shutil.copytree(ROOT / "solutions" / FIRST, course / "submitted/ann" / FIRST)
    monkeypatch.chdir(course)
    nbgrader("autograde", FIRST)
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        assert book.find_submission_notebook(FIRST, FIRST, "ann").score == 10


@pytest.mark.skipif(os.name == "nt", reason="nbgrader's exchange does not run on Windows.")
def test_the_exchange_and_marking_by_hand(cli, course, tmp_path, monkeypatch, capsys):
    name, exchange, home = "02_other", tmp_path / "exchange", tmp_path / "learner"
    exchange.mkdir()
    home.mkdir()
    settings = (ROOT / "nbgrader_config.py").read_text() + f"c.Exchange.root = {str(exchange)!r}\n"
    for folder in (course, home):
        (folder / "nbgrader_config.py").write_text(settings)

    def run(folder, *steps):
        monkeypatch.chdir(folder)
        for step in steps:
            nbgrader(step, name)

    run(course, "generate_assignment", "release_assignment")
    run(home, "fetch_assignment")
    path = home / name / f"{name}.ipynb"
    tiny.save(path, tiny.answered(nbformat.read(path, 4), why="Latency.", warp="warp = 32"))
    run(home, "submit")
    run(course, "collect", "autograde")
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        [student] = book.students
        book.find_grade("why", name, name, student.id).manual_score = 2.5
        book.find_comment("why", name, name, student.id).manual_comment = "Say <more>."
        book.db.commit()
    run(course, "generate_feedback", "release_feedback")
    run(home, "fetch_feedback")
    [page] = home.glob(f"{name}/feedback/*/{name}.html")
    assert "3.5 / 4" in page.read_text("utf-8")
    assert "Say &lt;more&gt;." in page.read_text("utf-8")


def test_cells_after_a_notebooks_time_is_up_earn_nothing(blank, monkeypatch):
    monkeypatch.setattr(CellLimits, "notebook_seconds", 0)
    nb, _ = ExecuteWithinLimits().preprocess(tiny.answered(blank), {"nbgrader": {"assignment": ""}})
    assert {cell.outputs[0].ename for cell in nb.cells if cell.cell_type == "code"} == {"Stopped"}
    assert nb.metadata.notes == [
        "The notebook ran for more than 0 s, so its last 6 code cells were not run."
    ]


def test_a_stopped_check_still_defines_its_helpers_for_the_next():
    stops = "import os\nos._exit(1)"
    nb = tiny.notebook(
        tiny.cell(f"from math import sqrt\ndef root(x): return sqrt(x)\n{stops}", "a", points=1),
        tiny.cell("import os\ndef stops(x=os._exit(1)): pass", "b", points=1),
        tiny.cell(f"%env A=1\n{stops}", "c", points=1),
        tiny.cell("root(9)", "d", points=3),
    )
    nb, _ = ExecuteWithinLimits(seed="s").preprocess(nb, {"nbgrader": {"assignment": ""}})
    assert nb.metadata.notes == [f"Check {n} killed its kernel." for n in (1, 2, 3)]
    assert [cell.outputs[-1].ename for cell in nb.cells[:3]] == ["Stopped"] * 3
    assert [output.get("data") for output in nb.cells[3].outputs] == [{"text/plain": "3.0"}]


def test_every_flag_is_described():
    for name in ("grade", "release", "formgrader"):
        flags = {flag for option in commands.commands[name].params for flag in option.opts}
        assert not [flag for flag in flags if flag.startswith("--") and flag not in PAGE]
