"""What editors and students do to a notebook, and what is then run."""

import copy
import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat import v4
from nbgrader.nbgraderformat import MetadataValidator

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.steps.reading import grade_id, read_notebook
from gpulab.grading.classroom.steps.restoring import restore
from gpulab.grading.classroom.steps.titles import titles
from tests.grading.classroom import tiny


def restored(content, blank):
    content = content if isinstance(content, bytes) else tiny.dumps(content)
    nb = restore(read_notebook(content), read_notebook(tiny.dumps(blank)))
    nbformat.validate(nb)
    MetadataValidator().validate_nb(nb)
    return nb


def code(nb):
    return [cell.source for cell in nb.cells if cell.cell_type == "code"]


def by_colab(nb):
    for cell in nb.cells:
        cell.metadata |= {"id": cell.pop("id"), "colab": {"base_uri": "x"}, "outputId": "1"}
    return tiny.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": nb.cells})


def by_vs_code(nb):
    nb.metadata.kernelspec = {"name": "my-env"}
    for cell in nb.cells:
        cell.metadata |= {"vscode": {"languageId": "python"}, "tags": None}
        cell.source = cell.source.replace("\n", "\r\n").splitlines(keepends=True)
        cell.outputs = [{"output_type": "stream"}]
    return tiny.dumps(nb).replace(b"\n", b"\r\n")


def stripped(nb):
    cells = [{"cell_type": cell.cell_type, "source": cell.source} for cell in nb.cells]
    return tiny.dumps({"cells": cells})


def encoded(encoding):
    return lambda nb: tiny.dumps(nb).decode().encode(encoding)


@pytest.mark.parametrize(
    "save",
    [by_colab, by_vs_code, stripped, *map(encoded, ("utf-8-sig", "utf-16"))],
    ids=["Colab", "VS Code", "no metadata", "byte-order mark", "UTF-16"],
)
def test_every_editors_file_runs_the_same_code(blank, save):
    nb = tiny.answered(blank, double="def double(x):\n    return 2 * x  # déjà vu")
    expected = code(nb)
    result = restored(save(nb), blank)
    assert (code(result), result.metadata.notes) == (expected, [])


def test_a_notebook_in_a_local_code_page_is_refused_with_its_cause(blank):
    nb = tiny.answered(blank, double="# déjà vu")
    with pytest.raises(GpuLabError, match="it is not in UTF-8"):
        restored(encoded("cp1252")(nb), blank)


@pytest.mark.parametrize("points", [None, "n/a"])
def test_an_edited_check_with_damaged_points_comes_back(blank, points):
    nb = tiny.answered(blank, **{"double-shown": "pass"})
    tiny.find(nb, "double-shown").metadata.nbgrader.points = points
    assert code(restored(nb, blank)) == code(tiny.answered(blank))


def test_edited_and_deleted_checks_come_back(blank):
    nb = tiny.answered(blank, **{"double-shown": "pass"})
    tiny.find(nb, "double-hidden").cell_type = "markdown"
    tiny.find(nb, "double-shown").metadata |= {"tags": ["skip-execution"], "nbgrader": 3}
    nb.cells = [cell for cell in nb.cells if cell.id not in ("setup", "blocks-check")]
    result = restored(nb, blank)
    assert code(result) == code(tiny.answered(blank))
    assert "skip-execution" not in json.dumps(result)
    assert result.metadata.notes == [
        "Restored edited: check 1 in “Double it”, check 2 in “Double it”.",
        "Restored missing: the set-up in “A tiny exercise”, check 1 in “Fix it”.",
    ]


def test_titles_are_the_exercises_whatever_became_of_the_headings(blank):
    nb = tiny.answered(blank, first="## My notes")
    nb.cells.remove(tiny.find(nb, "second"))
    assert titles(restored(nb, blank)) == titles(blank)
    assert titles(blank)["blocks-check"] == ("Fix it", "check 1")


def test_a_copied_answer_and_its_copied_check_count_once_and_last(blank):
    nb = tiny.answered(blank, double="first attempt")
    again = [copy.deepcopy(tiny.find(nb, name)) for name in ("double", "double-shown")]
    again[0].source = "second attempt"
    nb.cells[5:5] = again
    cells = restored(nb, blank).cells
    [check] = [index for index, cell in enumerate(cells) if grade_id(cell) == "double-shown"]
    assert cells[check - 1].source == "second attempt"


def test_an_import_added_to_the_set_up_cell_is_kept(blank):
    result = restored(tiny.answered(blank, setup="import math"), blank)
    assert code(result)[:2] == ["import math", tiny.find(blank, "setup").source]


def test_a_deleted_check_follows_the_cell_that_replaced_its_answer(blank):
    nb = tiny.answered(blank)
    nb.cells[3:6] = [v4.new_code_cell(tiny.RIGHT["double"])]
    assert code(restored(nb, blank)) == code(tiny.answered(blank))


@settings(max_examples=40, deadline=None)
@given(data=st.data())
def test_in_any_order_each_check_is_there_once_and_no_answer_is_lost(blank, data):
    cells = data.draw(st.lists(st.sampled_from(tiny.answered(blank).cells), max_size=14))
    result = restored(tiny.dumps({"cells": cells}), blank)
    names = [grade_id(cell) for cell in result.cells]
    assert all(names.count(name) == 1 for name in ("setup", "double-shown", "blocks-check"))
    assert {cell.source for cell in cells} <= {cell.source for cell in result.cells}


@pytest.mark.parametrize(("moved", "to"), [("double", 99), ("setup", 99), ("double-hidden", 0)])
def test_a_moved_cell_still_runs_between_its_set_up_and_its_checks(blank, moved, to):
    nb = tiny.answered(blank)
    nb.cells.insert(to, nb.cells.pop(nb.cells.index(tiny.find(nb, moved))))
    names = [grade_id(cell) for cell in restored(nb, blank).cells]
    assert [name for name in names if name and not name.startswith("blocks")] == [
        *("setup", "double", "double-shown", "double-hidden")
    ]
    assert names.index("setup") < names.index("blocks") < names.index("blocks-check")


def test_a_copied_cell_gets_an_id_of_its_own(blank):
    nb = tiny.answered(blank)
    nb.cells.append(tiny.find(nb, "double"))
    ids = [cell.id for cell in read_notebook(tiny.dumps(nb)).cells]
    assert ids[:-1] == [cell.id for cell in blank.cells]
    assert len(set(ids)) == len(ids)
