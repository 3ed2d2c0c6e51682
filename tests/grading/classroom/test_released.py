"""What users made with gpulab 0.1.0 still opens. Never make the zip again: it is the promise.

`answered/` has that release's ten exercises with right answers. `class/` has one submission, half
right, and `class-grades/` is what that release's `gpulab grade` made of it.
"""

import zipfile
from pathlib import Path

import pytest
from nbgrader.utils import is_solution

from gpulab.grading.classroom import batch
from gpulab.grading.classroom.steps.reading import grade_id, read_notebook
from gpulab.grading.classroom.steps.restoring import restore
from gpulab.grading.classroom.submissions import Recogniser
from tests.grading.notebooks import ROOT, run_cell

RELEASED = Path(__file__).with_name("release_0_1_0.zip")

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

    blanks = {path.stem: read_notebook(path.read_bytes()) for path in ROOT.glob("exercises/*/*nb")}
    assert Recogniser(blanks).by_content(work) == name
    restored = restore(work, blanks[name])
    assert [note for note in restored.metadata.notes if "missing" in note] == []

    solution = read_notebook((ROOT / "solutions" / name / f"{name}.ipynb").read_bytes())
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
    folder = tmp_path / "class-grades"
    before, row = contents(folder), rows(folder)["ann"]
    with monkeypatch.context() as patch:
        patch.setattr(batch, "mark_all", interrupt)
        assert cli("grade", "class", "--course", ROOT).status == 130
    assert contents(folder / "earlier/1") == before

    assert cli("grade", "class", "--course", ROOT).status == 0
    del row["kit_version"], row["notes"]
    assert (row["score"], row["seed"]) == ("6", "spring")
    assert row.items() <= rows(folder)["ann"].items()
    assert [path.name for path in folder.glob("earlier/*")] == ["1"]
