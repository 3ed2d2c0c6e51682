"""Lesson 11 works on a file that it did not make."""

import os

import nbformat
import numpy as np
from nbclient import NotebookClient

from tools.refresh_notebooks import LESSONS


def test_changing_one_cell_is_enough_and_nothing_is_left_behind(tmp_path):
    image = np.random.default_rng(1).integers(-50, 50, (30, 70)).astype(">i2")
    image[3, 4:9] = 1000
    np.save(tmp_path / "image.npy", np.asfortranarray(image))
    notebook = nbformat.read(LESSONS / "11_your_own_file.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "FILE = " in cell.source)
    cell.source = 'FILE = "image.npy"\nFORMAT = {}'
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    set_up = f"import tempfile\ntempfile.tempdir = {str(scratch)!r}"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(set_up))

    client = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.execute(env=os.environ | {"GPULAB_DEVICE": "virtual"})

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert printed.count("Right answer: True") == 2
    assert "5 of 2,100 items are over" in printed
    assert list(scratch.iterdir()) == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["image.npy", "scratch"]
