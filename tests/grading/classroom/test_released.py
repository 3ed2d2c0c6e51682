"""What users made with gpulab 0.1.0 still opens. Never make the zips again: they are the promise.

`answered/` has that release's ten exercises with right answers. `class/` has one submission, half
right, and `class-grades/` is what that release's `gpulab grade` made of it.
The second zip has `my-course/`, a private course with nbgrader's database, and `learner/`, part of
what `gpulab lab` delivered.
"""

import shutil
import zipfile
from pathlib import Path

import pytest
from nbgrader.utils import is_solution

from gpulab.grading.classroom import batch
from gpulab.grading.classroom.layout import notebook_in
from gpulab.grading.classroom.matching import ExerciseMatcher
from gpulab.grading.classroom.steps.reading import grade_id, read_notebook
from gpulab.grading.classroom.steps.restoring import restore
from tests.grading.notebooks import ROOT, run_cell

RELEASED = Path(__file__).with_name("release_0_1_0.zip")
COURSES = Path(__file__).with_name("courses_0_1_0.zip")
FIRST = "01_first_kernel"

with zipfile.ZipFile(RELEASED) as archive:
    ANSWERED = {
        Path(name).stem: read_notebook(archive.read(name))
        for name in archive.namelist()
        if name.startswith("answered/")
    }


def run(nb):
    namespace = {"__name__": "__main__"}
    for cell in nb.cells:
        if cell.cell_type == "code":
            run_cell(cell.source, namespace)


@pytest.mark.parametrize("name", ANSWERED)
def test_a_released_exercise_passes_its_own_checks_and_todays(name, capsys):
    work = ANSWERED[name]
    run(work)
    assert "Passed: " in capsys.readouterr().out

    paths = ROOT.glob("exercises/*/*.ipynb")
    blanks = {path.parent.name: read_notebook(path.read_bytes()) for path in paths}
    assert ExerciseMatcher(blanks).by_content(work) == name
    restored = restore(work, blanks[name])
    assert restored.metadata.notes == []

    solution = read_notebook(notebook_in(ROOT / "solutions" / name).read_bytes())
    answers = {grade_id(cell): cell.source for cell in restored.cells if is_solution(cell)}
    for cell in filter(is_solution, solution.cells):
        cell.source = answers[grade_id(cell)]
    run(solution)
    assert "Passed on hidden inputs: " in capsys.readouterr().out


def test_released_grades_outlive_a_run_that_is_stopped_and_come_out_the_same(
    cli, rows, tmp_path, monkeypatch
):
    def interrupt(jobs, workers):
        raise KeyboardInterrupt

    def contents(folder):
        paths = [folder / "grades.csv", *folder.glob("feedback/*")]
        return {path.name: path.read_bytes() for path in paths}

    with zipfile.ZipFile(RELEASED) as archive:
        archive.extractall(tmp_path)
    folder, course = tmp_path / "class-grades", tmp_path / "course"
    shutil.copytree(ROOT / "solutions" / FIRST, course / "solutions" / FIRST)
    before, row = contents(folder), rows(folder)["ann"]
    with monkeypatch.context() as patch:
        patch.setattr(batch, "mark_all", interrupt)
        assert cli("grade", "class", "--course", course).status == 130
    assert contents(folder / "earlier/1") == before
    assert rows(folder)["ann"]["score"] == row["score"]

    assert cli("grade", "class", "--course", course).status == 0
    del row["kit_version"], row["notes"]
    assert (row["score"], row["seed"]) == ("6", "spring")
    assert row.items() <= rows(folder)["ann"].items()


def test_a_private_course_keeps_its_names_and_grades_a_notebook_of_either(cli, rows, tmp_path):
    shutil.unpack_archive(COURSES, tmp_path)
    assert cli("release", "--course", "my-course", "--check").status == 0
    assert cli("release", "--course", "my-course", "--out", "handout").err.count(" links to ") > 1
    lessons = "".join(path.read_text("utf-8") for path in tmp_path.glob("handout/notebooks/*nb"))
    assert f"../exercises/{FIRST}/{FIRST}.ipynb" in lessons
    assert f"exercise_{FIRST}" not in lessons

    (tmp_path / "in").mkdir()
    shutil.copy(notebook_in(ROOT / "solutions" / FIRST), f"in/ann_exercise_{FIRST}.ipynb")
    assert cli("grade", "in", "--course", "my-course").status == 0
    row = rows(tmp_path / "in-grades")["ann"]
    assert (row["exercise"], row["score"]) == (FIRST, "10")


def test_a_learners_folder_takes_the_new_names_and_loses_no_work(cli, tmp_path):
    shutil.unpack_archive(COURSES, tmp_path)
    worked, untouched, twice = sorted(tmp_path.glob("learner/exercises/*"))
    (worked / f"{worked.name}.ipynb").write_text("my work")
    (twice / f"{twice.name}.ipynb").write_text("old work")
    (twice / f"exercise_{twice.name}.ipynb").write_text("new work")

    said = cli("lab", "--copy-only", "--folder", "learner").out
    assert f"Renamed your exercise {FIRST}.ipynb to exercise_{FIRST}.ipynb" in said
    assert f"Your earlier work is in exercises/{twice.name}/{twice.name}.ipynb" in said
    for folder, texts in (
        (worked, ["my work"]),
        (untouched, []),
        (twice, ["old work", "new work"]),
    ):
        shipped = notebook_in(ROOT / "exercises" / folder.name).read_text("utf-8")
        assert [path.read_text("utf-8") for path in sorted(folder.iterdir())] == [*texts, shipped]
    assert (worked / f"exercise_{FIRST}.ipynb").read_text() == "my work"
    assert "Renamed" not in cli("lab", "--copy-only", "--folder", "learner").out
