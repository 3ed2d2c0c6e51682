"""What goes into a site, and where it may be written."""

import json
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gpulab.errors import GpuLabError, GpuLabWarning
from gpulab.site import parts
from gpulab.site.compiling import gather_ptx
from gpulab.site.contents import site_contents
from gpulab.site.folder import MANIFEST, publish
from gpulab.site.tools import run_tool
from tests.grading.notebooks import ROOT

C_LESSON = '''
import gpulab
from gpulab import cupy as cp, widgets
CODE = """extern "C" __global__ void %s(int* x) { x[threadIdx.x] = %s; }"""
never_launched = cp.RawKernel(CODE % ("given", 1), "given")
def report(tens, ones):
    kernel = cp.RawKernel(CODE % (f"fill_{tens}{ones}", 2), f"fill_{tens}{ones}")
    return gpulab.inspect_kernel(kernel, 1, 32, cp.zeros(32, "i4"))
widgets.KernelExplorer(report, {"tens": [1, 2], "ones": [3, 4]})
'''


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def held(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_new_build_replaces_the_last_and_keeps_what_the_owner_added(tmp_path):
    out = tmp_path / "www/course"
    publish(write(tmp_path / "first", {"index.html": "1", "files/old/a.ipynb": "1"}), out)
    write(out, {"CNAME": "mine", ".git/HEAD": "mine"})
    publish(write(tmp_path / "second", {"index.html": "2", "files/b.ipynb": "2"}), out)
    kept = {"index.html": "2", "files/b.ipynb": "2", "CNAME": "mine", ".git/HEAD": "mine"}
    assert held(out) == kept
    assert not (out / "files/old").exists()
    with pytest.raises(GpuLabError, match=r"CNAME.*did not write"):
        publish(write(tmp_path / "third", {"index.html": "3", "CNAME": "3"}), out)
    assert held(out) == kept


def test_a_manifest_cannot_name_a_file_outside_the_site(tmp_path):
    manifest = json.dumps({"version": 1, "files": ["../thesis.tex"]})
    write(tmp_path, {"thesis.tex": "mine", f"out/{MANIFEST}": manifest})
    publish(write(tmp_path / "new", {"index.html": "1"}), tmp_path / "out")
    assert (tmp_path / "thesis.tex").read_text() == "mine"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"out/index.html": "mine"}, "not a site that gpulab built"),
        ({"out": "mine"}, "not a site that gpulab built"),
        ({f"out/{MANIFEST}": "[", "out/a": "mine"}, "not a site that gpulab built"),
        ({f"out/{MANIFEST}": '{"version": 2, "files": []}'}, "newer gpulab"),
    ],
)
def test_a_folder_that_is_not_a_site_is_left_alone(cli, tmp_path, files, message):
    before = held(write(tmp_path, files))
    assert message in cli("site", "out").refusal()
    assert held(tmp_path) == before


def test_a_site_goes_outside_its_course_which_must_be_one(cli, tmp_path):
    write(tmp_path, {"mine/notebooks/notes.md": "", "other/notes.md": ""})
    assert "own files" in cli("site", "mine/notebooks/www", "--course", "mine").refusal()
    assert "has no notebooks" in cli("site", "www", "--course", "mine").refusal()
    assert "mine has no notebooks" in cli("site", "www", "--course", "mine/notebooks").refusal()
    assert "go in its notebooks/" in cli("site", "www", "--course", "other").refusal()
    assert not Path("www").exists()


@pytest.mark.parametrize("name", ["Homework #1.ipynb", "why?/a.ipynb", "50% done.ipynb"])
def test_a_name_that_the_browser_cannot_open_is_refused(cli, name):
    write(Path("mine/notebooks"), {name: nbformat.writes(new_notebook())})
    assert f"Rename notebooks/{name}." in cli("site", "www", "--course", "mine").refusal()


def test_a_link_to_an_exercise_that_the_site_lacks_is_named(cli, monkeypatch):
    monkeypatch.setattr("gpulab.site.build.build_site", lambda *args: None)
    lesson = new_notebook(cells=[new_markdown_cell("[Next](../exercises/a/a.ipynb)")])
    write(Path("mine"), {"notebooks/a.ipynb": nbformat.writes(lesson)})
    assert "links to exercises/a/a.ipynb" in cli("site", "www", "--course", "mine").err


def test_missing_packages_are_named_without_a_search_for_pip(cli, monkeypatch):
    """After such a search, the setuptools of Python 3.11's venv cannot be imported."""
    searched = []
    spy = SimpleNamespace(find_spec=lambda name, *_: searched.append(name))
    monkeypatch.setattr(sys, "meta_path", [spy, *sys.meta_path])
    write(Path("mine"), {"notebooks/notes.md": ""})
    assert "has no notebooks" in cli("site", "www", "--course", "mine").refusal()
    assert "pip" not in searched
    monkeypatch.setattr(sys.modules["gpulab.cli.site"], "installed_version", lambda name: None)
    assert 'pip install "jupyterlite-core' in cli("site", "www").refusal()


def test_a_released_course_is_served_as_it_is_unless_it_holds_an_answer(tmp_path):
    blank = nbformat.writes(new_notebook(cells=[new_code_cell("pass")]))
    write(tmp_path, {"exercises/a/a.ipynb": blank, "notebooks/.env": "", "tests/answer.py": ""})
    contents = site_contents(tmp_path, tmp_path / "notebooks", ROOT)
    assert {path for path in contents if path.parts[0] != "docs"} == {Path("exercises/a/a.ipynb")}
    assert Path("docs/site.md") in contents
    write(tmp_path, {"exercises/a/a.ipynb": "{"})
    with pytest.raises(GpuLabError, match=r"could not open exercises.a.a\.ipynb"):
        site_contents(tmp_path, tmp_path / "notebooks", ROOT)
    write(tmp_path, {"exercises/a/backup.py": "### BEGIN SOLUTION"})
    with pytest.raises(GpuLabError, match=r"backup\.py would go to students"):
        site_contents(tmp_path, tmp_path / "notebooks", ROOT)


def test_missing_node_is_named_and_leaves_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(parts.CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GpuLabError, match=r"needs Node\.js 18 or later, and `npm` was not found"):
        parts.fetch_parts()
    assert os.listdir(tmp_path) == []


def test_a_runtime_with_another_hash_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(parts.CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setattr(parts, "node_program", str)
    monkeypatch.setattr(parts, "run_tool", lambda *_, cwd: write(cwd, {"pyodide.tgz": "other"}))
    with pytest.raises(GpuLabError, match="not the one which gpulab was tried with"):
        parts.fetch_parts()


def test_a_failed_tool_is_quoted(tmp_path):
    with pytest.raises(GpuLabError, match=r"Could not fetch it\. Go online\.\nno route"):
        run_tool([sys.executable, "-c", "exit('no route')"], "fetch it", "Go online.", cwd=tmp_path)


@pytest.mark.parametrize("compiler", ["nvrtc"], indirect=True)
def test_ptx_is_gathered_for_given_kernels_and_every_setting_of_a_widget(tmp_path, compiler):
    cells = [new_code_cell("1 / 0"), new_code_cell(C_LESSON)]
    (course := tmp_path / "course").mkdir()
    nbformat.write(new_notebook(cells=cells), course / "c.ipynb")
    with pytest.warns(GpuLabWarning, match=r"c\.ipynb failed: code cell 1 raised ZeroDivision"):
        gather_ptx(course, tmp_path / "ptx")
    entries = re.findall(r"\.entry (\w+)", "".join(held(tmp_path / "ptx").values()))
    assert {"fill_13", "fill_14", "fill_23", "fill_24", "given", "with_float4"} <= set(entries)


def test_figures_and_stored_outputs_are_in_the_forms_that_the_browser_shows(tmp_path):
    (lessons := tmp_path / "notebooks").mkdir()
    (lessons / "sum.svg").write_text("<svg>1 µs → 2 µs</svg>", "utf-8")
    printed = nbformat.v4.new_output("stream", text="one\ntwo\n")
    nbformat.write(new_notebook(cells=[new_code_cell(outputs=[printed])]), lessons / "a.ipynb")
    contents = site_contents(tmp_path, lessons, ROOT)
    figure = contents[Path("notebooks/sum.svg")]
    assert figure.isascii()
    assert ElementTree.fromstring(figure).text == "1 µs → 2 µs"
    (cell,) = json.loads(contents[Path("notebooks/a.ipynb")])["cells"]
    assert cell["outputs"][0]["text"] == "one\ntwo\n"
