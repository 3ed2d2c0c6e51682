"""In a learner's notebook, the checks and the learner's own code leave each other alone."""

from contextlib import nullcontext

import pytest

import gpulab
from gpulab.grading import checks
from gpulab.grading.isolation.namespaces import Namespaces
from tests.grading.learner import FIRST, NO_GUARD, SAXPY, SECOND, Learner, course, learner
from tests.grading.notebooks import TASKS, run_cell

__all__ = ["course", "learner"]

LAUNCH_OVER = "launch_over-small_arrays", "launch_over-large_arrays"


def run_own(learner, source):
    result = learner.shell.run_cell(source, store_history=True)
    result.raise_error()
    return result.result


@pytest.mark.parametrize(
    ("line", "cuda"),
    [
        ("from numba import cuda", "cuda"),
        ("from numba import cuda as gpu, float32", "gpu"),
        ("import math, numba.cuda", "numba.cuda"),
        ("import numba.cuda as gpu", "gpu"),
        ("import numba as nb; nb.float32", "nb.cuda"),
    ],
)
def test_numbas_cuda_is_ours_once_the_exercise_is_set_up(learner, line, cuda):
    learner.cells["saxpy"].source = f"{line}\n{SAXPY.solution.replace('cuda.', f'{cuda}.')}"
    assert learner.run("setup", "saxpy", FIRST).startswith("Passed: ")
    assert run_own(learner, f"{cuda}.to_device.__module__").startswith("gpulab.")


def test_each_name_comes_from_gpulab_if_it_has_one_and_else_from_numba(learner):
    run_own(learner, "import numba as early")
    learner.run("setup")
    run_own(learner, "from numba.cuda import stream, compile_ptx; from numba import njit")
    run_own(learner, "from numba.cuda.random import xoroshiro128p_uniform_float32 as draw")
    homes = run_own(learner, "[f.__module__ for f in (stream, draw, early.cuda.jit, njit)]")
    assert [home.partition(".")[0] for home in homes] == ["gpulab", "gpulab", "gpulab", "numba"]
    assert run_own(learner, "compile_ptx.__module__").startswith("numba")


def test_emulation_does_not_soften_a_check(learner, monkeypatch):
    monkeypatch.setattr(checks, "always_raised", nullcontext)  # As when a cell launches by itself.
    with gpulab.emulate():
        learner.answer(NO_GUARD)
        assert "Passed" not in learner.run(SECOND)


def test_a_notebook_that_is_no_exercise_is_left_as_it_is(learner):
    run_own(learner, "from gpulab import grading")
    assert run_own(learner, "from numba import cuda; cuda.__name__") == "numba.cuda"


def test_a_helper_and_a_check_of_one_name_both_work_and_both_count(learner):
    answer = "def make_kernel(n):\n    return 2 * n\n\ndef launch_over(kernel, x):\n"
    answer += "    kernel.forall(x.size, make_kernel(128))(x)"
    learner.cells["launch_over"].source = answer
    learner.save()
    assert "This task is done." in learner.run("setup", "launch_over", *LAUNCH_OVER)
    assert run_own(learner, "make_kernel(2)") == 4
    run_own(learner, "def make_kernel(n):\n    return n")
    assert "Changed since" in run_own(learner, "str(grading.progress())")


@pytest.mark.parametrize("has_file", [True, False], ids=["Jupyter", "Colab"])
def test_no_name_of_the_learners_reaches_a_check(course, capsys, has_file):
    learner = Learner(next(course.glob("exercises/04*/*.ipynb")), capsys)
    learner.cells["pipeline"].source = next(t for t in TASKS if t.name == "pipeline").solution
    if has_file:  # As gpulab 0.1.0 released it.
        learner.cells["setup"].source = learner.cells["setup"].source.partition("\n")[2]
        learner.save()
    else:
        learner.path.unlink()
    learner.run("setup", "pipeline")
    run_own(learner, "pinned_copy = math = abs = grading = make_kernel = try_pipeline = 0")
    assert learner.run("pipeline-host_runs_ahead").startswith("Passed: ")
    assert run_own(learner, "pinned_copy, grading, try_pipeline") == (0, 0, 0)


def test_a_check_cannot_be_replaced_or_called(learner):
    learner.run("setup", "saxpy", FIRST)
    with pytest.raises(NameError):
        run_own(learner, "try_saxpy")
    run_own(learner, "def try_saxpy(trial, n, threads):\n    return trial.call(int)")
    assert "put your code in place of" in learner.run(SECOND)


def run_cells(*cells):
    namespaces = Namespaces({})
    for role, source in cells:
        if role:
            with namespaces.locked_cell(source, role) as checks:
                run_cell(source, checks)
        else:
            run_cell(source, namespaces.student)
    return namespaces


def test_a_table_that_the_student_overwrites_stays_whole_for_the_checks():
    names = run_cells(
        ("set-up", "import numpy as np\nTABLE = np.ones(3)"),
        (None, "TABLE[:] = 0\ndef sum(x): return 0"),
        ("check", "# grading.check(test)\ntotal = sum(TABLE)"),
    )
    assert (names.checks["total"], "total" in names.student) == (3, False)


def test_an_answer_may_have_the_name_of_a_built_in():
    check = "# grading.check(test) does trial.call(sum, x)\ngot = sum([1])"
    assert run_cells((None, "def sum(x): return 7"), ("check", check)).checks["got"] == 7


def test_a_plain_test_shares_its_variables_and_keeps_its_functions():
    names = run_cells(
        ("set-up", "warp = None"),
        (None, "warp = 32\nlen = 0\ndef round(x): return 7"),
        ("check", "data = [1, 2]\ndef helper(): return 'check'"),
        (None, "first = data[0]\ndef helper(): return 'student'"),
        ("check", "seen = warp, first, len(data), round(0), helper()"),
    )
    assert names.checks["seen"] == (32, 1, 2, 7, "check")
    assert (names.checks["warp"], names.student["helper"]()) == (None, "student")
