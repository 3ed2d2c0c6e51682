"""Checks of answers in CuPy and in CUDA C, and of a kernel's lanes, occupancy, atomics and time."""

import numpy as np
import pytest

import gpulab
from gpulab import cuda, grading
from gpulab import cupy as cp
from gpulab.grading.cuda_c import STUB
from gpulab.grading.definitions import definitions_in
from gpulab.grading.tracking.status import exercise_progress
from tests.grading.learner import FIRST, course, learner
from tests.grading.notebooks import run_cell

__all__ = ["course", "learner"]

SAXPY = """%%cuda_c
__global__ void saxpy(float a, const float* x, const float* y, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}"""


def counts(answer, *names):
    found = []

    def test(trial):
        run = trial.call(answer, cp.asarray(trial.floats(1000)))
        found.extend(map(run.count, names))
        run.require(True, "")

    grading.check(test, trials=1)
    return found


def failure(test, **options):
    with pytest.raises(grading.CheckError) as caught:
        grading.check(test, trials=1, **options)
    return caught.value


def test_cupys_waits_temporaries_and_memory_are_counted(virtual):
    assert counts(lambda x: 2 * x + x, "temporaries", "allocations", "waits") == [1, 2, 0]
    assert counts(cp.fuse(lambda x: 2 * x + x), "temporaries", "device_bytes") == [0, 4096]
    assert counts(lambda x: float(x[0]), "hidden_waits", "waits") == [1, 1]
    assert counts(lambda x: x.get(), "hidden_waits", "waits") == [0, 1]
    assert counts(lambda x: x.get(out=np.empty(1000, "f4")), "waits") == [1]


def test_an_endless_loop_of_cupy_calls_is_stopped():
    def spin(x):
        while True:
            x += 1

    assert "stopped after 1,500" in str(failure(lambda trial: trial.call(spin, cp.ones(3))))


def test_only_what_cupy_computes_is_made_by_kernels():
    def test_of(answer):
        def test(trial):
            run = trial.call(answer, trial.floats(100))
            run.made_by_kernels(run.value)

        return test

    grading.check(test_of(lambda x: cp.exp(cp.asarray(x)).get()))
    assert failure(test_of(lambda x: (cp.asarray(np.exp(x)) + 0).get())).diagnosis == "on_host"


def test_a_result_left_on_the_device_is_named():
    error = failure(lambda trial: trial.call(int).expect(cp.ones(3), np.ones(3)))
    assert "got a CuPy array. Use its .get()" in error.problem


def test_an_answers_stream_ends_with_its_trial():
    counts(lambda x: cp.cuda.Stream().use())
    with gpulab.use("virtual"):
        assert cp.cuda.get_current_stream().ptr == 0


DEFINED = """
from gpulab import cupy as cp, grading
import numpy as np
code = 'extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }'
raw, module, root = cp.RawKernel(code, "twice"), cp.RawModule(code=code), cp.sqrt
fused, ones = cp.fuse(kernel_name="twice")(lambda x: x + x), cp.ones
each = cp.ElementwiseKernel("T x", "T y", "y = 2 * x", "each")
total = cp.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0", "total")

def answer():
    x = ones(4, np.float32)
    raw((1,), (4,), (x,))
    module.get_function("twice")((1,), (4,), (x,))
    return float(root(total(each(fused(x)))))

def test(trial):
    run = trial.call(answer)
    run.expect(run.value, 8.0)

grading.check(test)
"""


def test_kernels_from_either_device_are_checked_and_still_work_there(device):
    run_cell(DEFINED, names := {"__name__": "__main__"})
    assert names["answer"]() == 8


IMPORTED = """
import gpulab.cupyx.scipy.ndimage
from gpulab import cupy as cp, grading
from gpulab.cupy import linalg
from gpulab.cupy.fft import rfft
from gpulab.cupyx.scipy import special
from gpulab.cupyx.scipy.special import gamma

def answer():
    x = gamma(special.exp2(cp.ones(4)) + 1)
    return float(linalg.norm(rfft(gpulab.cupyx.scipy.ndimage.maximum_filter(x, 3))))

def test(trial):
    run = trial.call(answer)
    run.expect(run.value, 8.0)

grading.check(test)
"""


def test_names_imported_on_either_device_are_checked_and_still_work_there(device):
    run_cell(IMPORTED, names := {"__name__": "__main__"})
    assert names["answer"]() == pytest.approx(8)


@cuda.jit
def count_odd(x, total):
    i = cuda.grid(1)
    if i % 2:
        cuda.atomic.add(total, 0, x[i] * x[i] + x[i])


def test_too_few_lanes_or_warps_have_their_own_hints_and_diagnoses():
    def test_of(**floors):
        def test(trial):
            trial.hint(active_lanes="Lanes.", occupancy="Warps.")
            with trial.dry_run():
                x = cuda.device_array(2**22, np.float32)
                trial.launch(count_odd, 2**17, 32, x, x[:1]).at_least(**floors)

        return test

    lanes, warps = failure(test_of(active_lanes=30)), failure(test_of(occupancy=75))
    assert (lanes.diagnosis, lanes.think) == ("divergence", "Lanes.")
    assert "atomic.add" in lanes.line.text
    assert (warps.diagnosis, warps.think) == ("low_occupancy", "Warps.")
    assert warps.problem == "Expected at least 75 percent occupancy, got 50."


def test_only_a_detailed_check_times_atomics_that_meet():
    def test(trial):
        run = trial.launch(count_odd, 256, 256, trial.floats(2**16), np.zeros(1, np.float32))
        assert (run.count("atomics"), run.count("atomic_passes")) == (2**11, 2**15)
        run.within(1, 10e-6, "a short kernel")

    grading.check(test, trials=1)
    error = failure(test, detailed=True)
    assert error.diagnosis == "too_slow"
    assert "atomic" in error.problem
    assert "half or twice" not in error.problem


@pytest.mark.parametrize(
    ("old", "new", "diagnosis"),
    [
        ("if (i < n)", "", "no_guard"),
        ("float* out", "double* out", "wrong_argument"),
        ("if (i < n)", STUB, "not_attempted"),
    ],
)
def test_a_mistake_in_c_has_its_diagnosis(old, new, diagnosis, compiler):
    run_cell(SAXPY.replace(old, new), names := {})

    def test(trial):
        x = trial.floats(40)
        trial.launch(names["saxpy"], 2, 32, 2.0, x, x, trial.blank(40), 40)

    error = failure(test)
    assert error.diagnosis == diagnosis
    assert error.call == "saxpy[2, 32](a=2, x=float32[40], y=float32[40], out=float32[40], n=40)"


def test_a_cell_that_does_not_compile_shows_only_the_compilers_words():
    with pytest.raises(gpulab.KernelError) as caught:
        run_cell(SAXPY.replace("int i", "i"), {})
    assert caught.value._render_traceback_() == str(caught.value).splitlines()


def test_comments_and_layout_do_not_change_c():
    spaced = SAXPY.replace("{\n", "{  // void old(int n)\n\n /* a\nb */").replace(" * ", "*")
    assert definitions_in(spaced) == definitions_in(SAXPY) != definitions_in(f"{SAXPY} int n;")
    assert list(definitions_in(spaced)) == ["saxpy"]


def test_an_exercise_has_the_magic_and_does_not_credit_c_that_failed_to_compile(learner):
    in_c = SAXPY.replace(", int n", "").replace("if (i < n) out[i]", "out[i]")
    learner.cells[FIRST].source = learner.cells[FIRST].source.partition("\n")[0] + (
        "\nfrom gpulab import grading\ndef whole(trial):\n    x, out = trial.floats(32), "
        "trial.blank(32)\n    trial.launch(saxpy, 1, 32, 2, x, x, out).expect(out, 3 * x)\n"
        "grading.check(whole)"
    )
    learner.answer(in_c)
    assert learner.run(FIRST).startswith("Passed: whole")
    assert exercise_progress(learner.path.parent).tasks[0].checks[0].name == "PASSED"
    learner.answer(in_c.replace(";", ""))
    assert exercise_progress(learner.path.parent).tasks[0].checks[0].name == "UNSAVED"
