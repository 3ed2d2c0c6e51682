"""The signatures and options that `cuda.jit` takes."""

import subprocess
import sys

import numba
import numpy as np
import pytest

from gpulab import GpuLabWarning, KernelError, cuda
from gpulab.simt.numba.signatures import NUMBER_TYPES, parse_signature
from tests.simt.snippets import function


@pytest.mark.parametrize(
    "text",
    [
        "void(float32[:], f8[:, ::1], i4[::1, :], boolean)",
        "float64(UniTuple(int32, 2), Tuple((f4, c8[:])), Array(uint8, 1, 'F'))",
        "(NPDatetime('D')[:], intp)",
        *(f"({name},)" for name in NUMBER_TYPES if hasattr(numba.types, name)),
    ],
)
def test_text_means_what_it_means_to_numba(text):
    assert parse_signature(text) == parse_signature(eval(text, dict(vars(numba.types))))


def test_a_signature_needs_no_numba():
    script = """
import sys; sys.modules["numba"] = None
import numpy as np, gpulab
from gpulab import cuda
gpulab.use("virtual")
@cuda.jit("void(float32[::1], int32)")
def fill(x, n):
    x[0] = cuda.libdevice.sqrtf(n)
x = np.zeros(1, np.float32)
fill[1, 1](x, 9)
print(x)
"""
    piped = subprocess.run([sys.executable], input=script, capture_output=True, text=True)
    assert piped.stdout == "[3.]\n", piped.stderr


@pytest.mark.parametrize("is_device", [False, True])
def test_globals_are_frozen_at_decoration(device, is_device):
    table = np.array([1.0])
    plain = function("x[0] = GAIN * TABLE[0]", GAIN=2.0, TABLE=table)
    kernel = cuda.jit("void(float64[:])", device=is_device)(plain)
    plain.__globals__["GAIN"], table[0] = 5.0, 7
    x = np.zeros(1)
    (cuda.jit(function("f(x)", f=kernel)) if is_device else kernel)[1, 1](x)
    assert x[0] == 2


@pytest.mark.parametrize(
    ("signature", "is_device", "body", "message"),
    [
        ("void(float32[:])", False, "x[0, 0] = 1", "cannot take 2 indices"),
        ("float32(float32)", True, "return x[0]", "cannot be indexed"),
        ("void(float32[:])", False, "x[0] = LATER", "LATER is not defined.*above the function"),
        ("void(float32[:], int32)", False, "pass", "takes 1 arguments .* signature gives 2"),
        ("void(flaot[:])", False, "pass", "not a signature.*flaot"),
    ],
)
def test_errors_are_raised_at_decoration(device, signature, is_device, body, message):
    with pytest.raises(KernelError, match=message):
        cuda.jit(signature, device=is_device)(function(body))


def test_a_function_with_a_signature_may_call_itself(device):
    @cuda.jit("int64(int64)", device=True)
    def factorial(n):
        if n < 2:
            return 1
        return n * factorial(n - 1)

    x = np.zeros(1)
    cuda.jit(function("x[0] = f(5)", f=factorial))[1, 1](x)
    assert x[0] == 120


def test_a_signature_may_leave_out_the_type_of_the_result(device):
    halve = cuda.vectorize([(numba.int32,)])(function("return x / 2"))
    assert halve(np.int32([1, 3])).tolist() == [0.5, 1.5]


def test_a_1d_fortran_signature_takes_a_contiguous_array(device):
    kernel = cuda.jit((numba.types.Array(numba.float64, 1, "F"),))(function("x[1] = 7"))
    x = cuda.to_device(np.zeros(4))
    kernel[1, 1](x)
    assert x.copy_to_host().tolist() == [0, 7, 0, 0]
    with pytest.raises(KernelError):
        kernel[1, 1](x[::2])


def test_a_float_for_an_int_parameter_is_refused(device):
    kernel = cuda.jit("void(float64[:], int32)")(function("x[0] = n", "x, n"))
    with pytest.raises(KernelError, match=r"(?i)float|integer"):
        kernel[1, 1](np.zeros(1), 2.7)


def test_two_signatures_that_fit_equally_are_refused(device):
    signatures = ["(f8[:], f4, f8)", "(f8[:], f8, f4)"]
    kernel = cuda.jit(signatures)(function("x[0] = a + b", "x, a, b"))
    with pytest.raises(KernelError, match=r"equally well|Ambiguous"):
        kernel[1, 1](np.zeros(1), 1.0, 2.0)


@pytest.mark.parametrize("bounds", [128, (128, 2)])
def test_a_block_larger_than_launch_bounds_is_refused(device, bounds):
    kernel = cuda.jit(launch_bounds=bounds)(function("x[cuda.grid(1)] = 1"))
    kernel[2, 128](np.zeros(256))
    with pytest.raises(KernelError, match="launch_bounds of 128"):
        kernel[1, (16, 16)]


@pytest.mark.parametrize(
    "option", [{"launch_bounds": (1, 2, 3, 4)}, {"shared_memory_carveout": 101}, {"link": []}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(KernelError, match=next(iter(option))):
        cuda.jit(**option)


def test_debug_without_opt_false_warns():
    with pytest.warns(GpuLabWarning, match="opt=False"):
        cuda.jit(debug=True)
