"""A site is built and served from a sub-path, and a learner works in it in Chromium."""

import base64
import csv
import os
import re
import shutil
import zipfile
from contextlib import closing
from pathlib import PurePosixPath

import nbformat
import numpy as np
import pytest
from scipy.io import wavfile

from gpulab.cli import main
from tests.grading.notebooks import ROOT, TASKS
from tests.notebooks.browser import EXPLORERS, wait_until
from tests.notebooks.test_in_browser import move_and_return
from tests.site.visitor import Visitor, errors_in, serving, text_of

pytestmark = [pytest.mark.browser, pytest.mark.timeout(900)]

FIRST, IN_C = "notebooks/00_start_here.ipynb", "notebooks/07c_cuda_c.ipynb"
EXERCISE = "exercises/01_first_kernel/exercise_01_first_kernel.ipynb"
SAXPY = next(task for task in TASKS if str(task) == "01_first_kernel-saxpy")
OPEN = "async path => { await jupyterapp.commands.execute('docmanager:open', {path}) }"
PROGRESS = PurePosixPath(EXERCISE).with_name(".gpulab-progress.json")
SAVED = """async path => JSON.stringify(
    (await jupyterapp.serviceManager.contents.get(path, {content: true})).content)"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = tmp_path_factory.mktemp("course")
    for folder in ("solutions/01_first_kernel", "notebooks/figures"):
        shutil.copytree(ROOT / folder, course / folder)
    for name in (FIRST, IN_C, "notebooks/contents.ipynb", "notebooks/glossary.md"):
        shutil.copy(ROOT / name, course / name)
    return course


@pytest.fixture(scope="module")
def site(browser, course, tmp_path_factory):
    if not shutil.which("npm") and not os.environ.get("CI"):
        pytest.skip("Building a site needs Node.js.")
    site = tmp_path_factory.mktemp("www") / "~teacher/gpu"
    with pytest.raises(SystemExit, match="0"):
        main(["site", str(site), "--course", str(course)])
    return site


@pytest.fixture(scope="module")
def visitor(browser, site):
    with (
        serving(site.parents[1]) as server,
        closing(Visitor(browser, f"{server.address}~teacher/gpu/")) as visitor,
    ):
        yield visitor
        assert visitor.outside_requests == []
        assert all(path.startswith("/~teacher/gpu/") for path in server.sent)


def test_it_holds_no_solution_and_no_hidden_check(site):
    served = [path for path in (site / "files").rglob("*.*") if path.parent.name != "docs"]
    texts = [path.read_text("utf-8") for path in served]
    with zipfile.ZipFile(next(site.rglob("packages-*.zip"))) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".ipynb")]
    assert site / "files" / EXERCISE in served
    assert not [text for text in texts if re.search(r"BEGIN (SOLUTION|HIDDEN)|hidden=True", text)]


def test_it_opens_on_the_contents_and_the_docs_are_readable(visitor):
    visitor.page.get_by_role("heading", name="Contents").wait_for()
    visitor.shut()
    visitor.page.evaluate(OPEN, "docs/architecture.md")
    picture = visitor.page.locator(".jp-MarkdownViewer img").first
    wait_until(lambda: picture.evaluate("image => image.naturalWidth"), "the docs' diagram")
    visitor.page.locator(".jp-MarkdownViewer").get_by_role("link", name="The kernel model").click()
    visitor.page.locator(".lm-TabBar-tab", has_text="kernel-model.md").wait_for()


def test_a_lesson_runs_its_slider_moves_and_it_takes_the_learners_file(visitor, tmp_path):
    visitor.open(FIRST)
    outputs = visitor.run_each()
    assert errors_in(outputs, visitor.cells) == {}
    explorer = visitor.page.locator(EXPLORERS).last
    explorer.scroll_into_view_if_needed()
    move_and_return(explorer, explorer.locator(".gpulab-control:has(.noUi-handle)").first)

    wavfile.write(tmp_path / "my song.wav", 8000, np.arange(-1000, 2001, dtype="i2"))
    visitor.upload(tmp_path / "my song.wav")
    cell = next(iter(outputs))
    visitor.type(
        cell,
        "gpulab.process('my song.wav', ops.Map(lambda x: 2 * x), out='loud.npy')\n"
        "print(np.load('loud.npy').mean())\nimport scipy",
    )
    said = text_of(visitor.run(cell))
    assert "1000.0" in said
    assert "This needs scipy, which the browser does not have" in said

    visitor.type(cell, "gpulab.process(np.ones(2**18, 'f4'), ops.Spectrum(4096)).value[1].shape")
    assert "(2049,)" in text_of(visitor.run(cell))

    pasted = "!pip install cupy\n%load_ext gpulab\nimport cupy as cp\n"
    visitor.type(cell, pasted + "print(cp.ones(4, 'i4').cumsum().dtype, cp.arange(100_000).sum())")
    said = text_of(visitor.run(cell))
    assert "this was skipped: pip install cupy" in said
    assert "int64 4999950000" in said
    visitor.shut()


def test_the_courses_c_runs_and_edited_c_says_what_it_needs(visitor):
    visitor.open(IN_C)
    assert errors_in(visitor.run_each(), visitor.cells) == {}
    cell = next(cell for cell in visitor.cells if cell["source"].startswith("%%cuda_c"))
    visitor.type(cell["id"], cell["source"].replace("{", "{ /* mine */", 1))
    assert "so it needs a compiler" in text_of(visitor.run(cell["id"]))
    visitor.shut()


def test_an_exercise_is_checked_survives_a_reload_and_is_graded(visitor, course, cli, tmp_path):
    visitor.open(EXERCISE)
    visitor.run("setup")
    visitor.type("saxpy", SAXPY.solution.replace("i < out.size", "i < out.size - 1"))
    visitor.run("saxpy")
    first, second = SAXPY.tests
    assert "Does the guard let every index" in text_of(visitor.run(first))
    visitor.type("saxpy", answer := re.sub(r".*###.*\n?", "", SAXPY.solution))
    assert "This task is done." in [text_of(visitor.run(c)) for c in ("saxpy", first, second)][-1]
    wait_until(lambda: "is done." in visitor.page.evaluate(SAVED, EXERCISE), "the autosave")

    visitor.reload()
    assert answer in [cell["source"] for cell in visitor.cells]
    assert base64.b64decode(visitor.page.evaluate(SAVED, str(PROGRESS))).count(b"true") == 2
    with visitor.page.expect_download() as download:
        visitor.command("docmanager:download")
    download.value.save_as(tmp_path / "class/browser" / download.value.suggested_filename)

    local = nbformat.read(ROOT / EXERCISE, as_version=4)
    next(cell for cell in local.cells if cell.id == "saxpy").source = answer
    (tmp_path / "class/local").mkdir()
    nbformat.write(local, tmp_path / "class/local/mine.ipynb")
    assert cli("grade", "class", "--course", course, "--jobs", "1").status == 0
    with next(tmp_path.rglob("grades.csv")).open(encoding="utf-8-sig") as table:
        marks = [(row["status"], float(row["score"])) for row in csv.DictReader(table)]
    assert marks == [("graded", sum(SAXPY.points.values()))] * 2
