"""One untidy submission in a real kernel: what is forgiven, and why each check failed."""

import pytest
from nbformat import v4
from nbgrader.utils import determine_grade

from gpulab.grading.classroom.steps.executing import ExecuteWithinLimits, _definitions
from gpulab.grading.classroom.steps.reading import grade_id
from gpulab.grading.classroom.steps.restoring import restore
from gpulab.grading.diagnoses import diagnosis_of
from tests.grading.classroom import tiny

SET_UP = """\
import numpy as np
from gpulab import cuda, grading

def try_kernel(kernel, trial):
    x = np.zeros(40, np.float32)
    trial.call(kernel[2, 32], x).expect(x, np.ones(40))
"""
FILL = "@cuda.jit\ndef f(x):\n    if cuda.grid(1) < x.size:\n        x[cuda.grid(1)] = 1"
CHECK = "grading.check(lambda trial: try_kernel(f, trial), trials=1)"
COLAB = "from google.colab import drive\ndrive.mount('/content/drive')\n"
REFILL = """\
def f():
    host = cuda.pinned_array(1000, "f4")
    cuda.to_device(host, stream=cuda.stream())
    host[:] = 0
"""

# By task: the student's answer, the instructor's check, and the diagnosis if it fails.
TASKS = {
    "Numba": (f"from numba import cuda\ntry_kernel = np = None\n{FILL}", CHECK, None),
    "Colab": (f"{COLAB}def f(x): return 'new'", "assert f(0) == 'new'", None),
    "Slip": (
        "def f(x): return 1\nprint(typo)\ndef f(x): pass\ng = 2",
        "assert f(0) + g == 3",
        None,
    ),
    "Syntax": ("def h(x)", "h(1)", "undefined"),
    "Guard": (FILL.replace("< x.size", ">= 0"), CHECK, "no_guard"),
    "Value": (FILL.replace("= 1", "= 2"), CHECK, "wrong_result"),
    "Race": (REFILL, "grading.check(lambda trial: trial.call(f))", "buffer_reused"),
    "Hint": (FILL, "grading.check(lambda trial: trial.hint(rase=''))", "broken_check"),
    "Bracket": (FILL, "assert (f", "broken_check"),
    "Copy": ("# Check 1: run this cell\ndef try_kernel(*args): 0\nf = 0", CHECK, "error"),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    cells = [tiny.cell(SET_UP, "setup")]
    for name, (_, check, _) in TASKS.items():
        answer = tiny.cell(f"def {name}(): pass", name, solution=True)
        answer.metadata.gpulab = {"lesson": "03_chunks", "section": name}
        heading = v4.new_markdown_cell(f"## {name}")
        cells += [heading, answer, tiny.cell(check, f"{name}-check", points=1)]
    cells += [tiny.cell("n = 0", "untouched", solution=True), tiny.cell("assert n", "n", points=1)]
    exercise = tiny.notebook(*cells)
    submitted = tiny.answered(exercise, **{name: task[0] for name, task in TASKS.items()})
    resources = {
        "nbgrader": {"assignment": "x"},
        "metadata": {"path": str(tmp_path_factory.mktemp("submission"))},
    }
    return ExecuteWithinLimits(seed="spring").preprocess(restore(submitted, exercise), resources)[0]


def check_of(nb, name):
    return next(cell for cell in nb.cells if grade_id(cell) == name)


@pytest.mark.parametrize("name", TASKS)
def test_a_check_passes_or_has_its_diagnosis(graded, name):
    cell, key = check_of(graded, f"{name}-check"), TASKS[name][2]
    diagnosis = diagnosis_of(cell)
    assert (determine_grade(cell)[0], diagnosis and diagnosis.key) == (key is None, key)


def test_a_failure_has_a_picture_and_no_traceback(graded):
    picture, error = check_of(graded, "Race-check").outputs
    assert set(picture.data) == {"image/svg+xml", "text/plain"}
    assert error.evalue.startswith("Not done yet.")
    assert "line 4: host[:] = 0" in error.evalue
    assert error.traceback == [error.evalue]


def test_starting_code_that_was_left_alone_is_not_an_attempt(graded):
    assert diagnosis_of(check_of(graded, "n")).key == "not_attempted"


def test_a_diagnosis_names_its_own_section_or_else_the_tasks(graded):
    assert diagnosis_of(check_of(graded, "Guard-check"))[2:] == ("01_first_kernel", "The guard")
    assert diagnosis_of(check_of(graded, "Value-check"))[2:] == ("03_chunks", "Value")


def test_notes_name_broken_checks_and_lines_that_failed(graded):
    broken, colab, slip, syntax = graded.metadata.notes
    assert broken.endswith("instructor to mend: check 1 in “Hint”, check 1 in “Bracket”.")
    assert colab.startswith("A line failed in the answer in “Colab” (ModuleNotFoundError: ")
    assert "google" in colab
    assert "(NameError: name 'typo' is not defined)" in slip
    assert syntax.startswith("Not run: the answer in “Syntax”, as it is not valid Python")


def test_a_stopped_cell_keeps_its_answer_and_loses_its_long_run():
    answer = "import math\nWIDTH = 33\ndef f():\n    return WIDTH"
    assert _definitions(f"{answer}\nx = f()\n%timeit f()\nwhile True: pass") == answer
