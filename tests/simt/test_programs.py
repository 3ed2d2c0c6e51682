"""Legal kernels give NumPy's answer with no false alarm, and the same answer as a real GPU."""

import numba
import numpy as np
import pytest
from numba import cuda

from gpulab import simt
from tests.simt.programs import PROGRAMS
from tests.simt.snippets import function

every_program = pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)


def interpret(program, **options):
    args = program.fresh_args()
    launch = program.kernel, program.grid, program.block, args
    return simt.run(*launch, shared_bytes=program.shared_bytes, **options), args


def assert_same(actual, expected):
    if actual.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
    else:
        np.testing.assert_array_equal(actual, expected)


@every_program
def test_result_is_numpys(program):
    outcome, args = interpret(program)
    assert_same(args[-1], program.expect(*program.args))
    assert {flag.kind for flag in outcome.flags} <= {"float64"}


@every_program
def test_dry_run_writes_nothing_and_claims_no_byte_that_the_real_run_leaves(program):
    real, _ = interpret(program)
    dry, args = interpret(program, dry_run=True)
    for before, after in zip(program.args, args, strict=True):
        if isinstance(before, np.ndarray) and not before.dtype.names:
            np.testing.assert_array_equal(after, before)
    for kind in ("reads", "writes", "updates"):
        claimed, true = getattr(dry, kind), getattr(real, kind)
        for position, runs in claimed.items():
            holder = true[position][np.searchsorted(true[position][:, 0], runs[:, 0], "right") - 1]
            assert (holder[:, 0] <= runs[:, 0]).all()
            assert (runs[:, 1] <= holder[:, 1]).all()


@pytest.mark.gpu
def test_a_signature_that_numba_holds_is_honoured():
    halve = cuda.jit("int32(float32)", device=True)(function("return v / 2", "v"))
    made = cuda.jit("void(float32, float64[:])")(function("y[0] = a + f(7)", "a, y", f=halve))
    ours, theirs = np.zeros(1), cuda.device_array(1)
    simt.run(made, 1, 1, (0.1, ours))
    made[1, 1](0.1, theirs)
    assert ours[0] == theirs[0] == 3 + float(np.float32(0.1))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::numba.core.errors.NumbaPerformanceWarning")
@every_program
def test_result_is_the_gpus(program):
    args = program.fresh_args()
    program.kernel[program.grid, program.block, 0, program.shared_bytes](*args)
    cuda.synchronize()
    assert_same(interpret(program)[1][-1], args[-1])


@every_program
def test_numba_compiles_it_too(program, compile_offline):
    compile_offline(program.kernel.py_func, tuple(map(numba.typeof, program.args)))
