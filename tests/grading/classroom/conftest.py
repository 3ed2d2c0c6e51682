import csv
import importlib.util
import os
import shutil

import nbformat
import pytest

from tests.cli.conftest import cli
from tests.grading.classroom import tiny

__all__ = ["cli"]

if importlib.util.find_spec("nbgrader") is None and not os.environ.get("CI"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def shared_course(tmp_path_factory):
    from gpulab.grading.classroom import release

    course = tiny.write_course(tmp_path_factory.mktemp("course"))
    release.write(course / "exercises", release.exercises(course))
    return course


@pytest.fixture
def course(shared_course, tmp_path):
    return shutil.copytree(shared_course, tmp_path / "course")


@pytest.fixture(scope="session")
def blanks(shared_course):
    paths = sorted(shared_course.glob("exercises/*/*.ipynb"))
    return {path.stem: nbformat.read(path, as_version=4) for path in paths}


@pytest.fixture(scope="session")
def blank(blanks):
    return blanks[tiny.NAME]


@pytest.fixture(scope="session")
def rows():
    def read(folder):
        with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    return read


@pytest.fixture
def term(cli, course, tmp_path, monkeypatch):
    from tests.grading.classroom import instant

    monkeypatch.setattr("gpulab.grading.classroom.batch.mark_all", instant.mark_all)
    for module in ("batch", "receiving"):
        monkeypatch.setattr(f"gpulab.grading.classroom.{module}.generate", instant.generate_once)
    (course / "notebooks").mkdir()
    return instant.Term(cli, course, tmp_path / "term")
