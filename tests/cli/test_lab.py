import os
import sys
from pathlib import Path

import pytest

from gpulab.cli import course

LESSON = "notebooks/00 start.ipynb"


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """The course folder of an installed wheel."""
    monkeypatch.setattr(course, "_PACKAGE", tmp_path / "site" / "gpulab")
    folder = tmp_path / "site" / "gpulab" / "course"
    litter = ["notebooks/.ipynb_checkpoints/a.ipynb", "solutions/01/a.ipynb"]
    for name in [LESSON, "notebooks/01.ipynb", "exercises/01/a.ipynb", "docs/cli.md", *litter]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("first")
    return folder


@pytest.fixture
def launched(monkeypatch):
    commands = []
    monkeypatch.setattr(sys.modules["gpulab.cli.lab"], "become", commands.append)
    return commands


def notebooks(folder=Path("gpulab-course")):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*.ipynb")}


def test_an_install_copies_the_course_and_opens_the_first_lesson(cli, shipped, launched, tmp_path):
    assert cli("lab", "--no-browser", "--port", "9999").status == 0
    assert sorted(notebooks()) == ["exercises/01/a.ipynb", LESSON, "notebooks/01.ipynb"]
    assert Path("gpulab-course/docs/cli.md").is_file()
    [command] = launched
    assert command[:3] == [sys.executable, "-m", "jupyterlab"]
    assert f"--ServerApp.root_dir={tmp_path / 'gpulab-course'}" in command
    assert "--LabApp.default_url=/lab/tree/notebooks/00%20start.ipynb" in command
    assert command[-3:] == ["--no-browser", "--port", "9999"]


def test_a_checkout_is_opened_in_place(cli, launched, tmp_path):
    cli("lab", "--LabApp.default_url=/lab")
    [command] = launched
    assert f"--ServerApp.root_dir={Path(__file__).parents[2]}" in command
    assert [word for word in command if "default_url" in word] == ["--LabApp.default_url=/lab"]
    assert os.listdir(tmp_path) == []


def test_corrections_never_overwrite_edits(cli, shipped):
    def update(text):
        (shipped / LESSON).write_text(text)
        said = cli("lab", "--copy-only").out
        return said, [text for name, text in sorted(notebooks().items()) if "00" in name]

    mine = Path("gpulab-course", LESSON)
    assert update("first")[1] == ["first"]
    assert update("second")[1] == ["second"]
    mine.write_text("my work")
    assert update("second")[1] == ["my work"]
    said, texts = update("third")
    assert "00 start_corrected.ipynb" in said
    assert texts == update("third")[1] == ["my work", "third"]
    mine.with_stem("00 start_corrected").write_text("more work")
    assert update("fourth")[1] == ["my work", "more work", "fourth"]
    mine.unlink()
    assert update("fourth")[1][0] == "fourth"


@pytest.mark.parametrize("ledger", ["", "[]", '{"version": 99, "files": 1}'])
def test_a_damaged_ledger_loses_no_work(cli, shipped, ledger):
    cli("lab", "--copy-only", "--folder", "~/my course")
    Path("my course", LESSON).write_text("my work")
    Path("my course", course.LEDGER).write_text(ledger)
    assert cli("lab", "--copy-only", "--folder", "my course").status == 0
    assert sorted(notebooks(Path("my course")).values()) == [*["first"] * 3, "my work"]


def test_a_place_that_cannot_hold_the_course(cli, shipped):
    Path("file").touch()
    assert "--folder" in cli("lab", "--folder", "file").refusal()


def test_figures_and_the_glossary_come_with_the_lessons(cli, shipped):
    names = ["notebooks/figures/warp.svg", "notebooks/glossary.md"]
    (shipped / "notebooks/figures").mkdir()
    for name in names:
        (shipped / name).write_text(name)
    cli("lab", "--copy-only")
    assert [Path("gpulab-course", name).read_text() for name in names] == names


def test_a_checkout_points_out_work_under_a_former_name(cli, launched, tmp_path, monkeypatch):
    monkeypatch.setattr(course, "_PACKAGE", tmp_path / "gpulab")
    names = [
        "notebooks/01_a.ipynb",
        "exercises/01_a/exercise_01_a.ipynb",
        "exercises/01_a/01_a.ipynb",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert "Your earlier work is in exercises/01_a/01_a.ipynb" in cli("lab").out
    assert [(tmp_path / name).read_text() for name in names] == names
