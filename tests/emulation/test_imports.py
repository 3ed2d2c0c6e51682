"""Every spelling of an import of CuPy or Numba CUDA means the current device."""

import builtins
import importlib.util
import sys

import numba
import pytest

import gpulab
from gpulab import cuda, cupy
from gpulab.emulation import imports


def value_of(statement, expression, module="lesson"):
    names = {"__name__": module}
    exec(statement, names)
    return eval(expression, names)


@pytest.fixture
def emulated(virtual):
    with gpulab.emulate():
        yield


@pytest.mark.parametrize(
    ("statement", "expression", "expected"),
    [
        ("from numba import cuda, float32", "cuda, float32", lambda: (cuda, numba.float32)),
        ("import numba.cuda", "numba.cuda", lambda: cuda),
        ("import numba.cuda as gpu", "gpu", lambda: cuda),
        ("import numba as nb", "nb.cuda, nb.njit", lambda: (cuda, numba.njit)),
        ("import numba.types", "numba.cuda, numba.types", lambda: (cuda, numba.types)),
        ("from numba import *", "njit", lambda: numba.njit),
        ("from numba.cuda import *", "to_device", lambda: cuda.to_device),
        ("from numba.cuda import jit, types", "jit, types.int8.name", lambda: (cuda.jit, "int8")),
        ("from numba.cuda import random", "random", lambda: cuda.random),
        ("import numba.cuda.random as r", "r", lambda: cuda.random),
        ("from numba.cuda.api import stream", "stream", lambda: cuda.stream),
        (
            "from numba.cuda.cudadrv.devicearray import DeviceNDArray",
            "DeviceNDArray",
            lambda: cuda.devicearray.DeviceNDArray,
        ),
        ("from numba.cuda.cudadrv.devices import gpus", "gpus", lambda: cuda.gpus),
        ("from numba.cuda.cudadrv import driver, error", "driver", lambda: cuda.driver),
        ("import numba.cuda.types as types", "types", lambda: numba.types),
        ("from numba.core import errors", "errors", lambda: numba.core.errors),
        ("import cupy as cp", "cp", lambda: cupy),
        ("from cupy import asarray", "asarray", lambda: cupy.asarray),
        ("import cupy.exceptions", "cupy", lambda: cupy),
    ],
)
def test_each_spelling(emulated, statement, expression, expected):
    assert value_of(statement, expression) == expected()


@pytest.mark.parametrize("statement", ["from numba import vectorize", "from numba import *"])
def test_the_cuda_target_is_ours_and_the_others_are_numbas(emulated, virtual, statement):
    vectorize = value_of(statement, "vectorize")
    with gpulab.trace() as timeline:
        doubled = vectorize(["int64(int64)"], target="cuda")(lambda x: 2 * x)([1, 2])
    assert doubled.tolist() == [2, 4]
    assert "kernel" in [span.kind for span in timeline.spans]
    assert type(vectorize(lambda x: x)).__module__.startswith("numba.")


def test_numba_compiles_for_the_cpu_through_the_stand_in(emulated):
    source = "import numba\n@numba.njit\ndef f(n): return numba.float32(len(numba.prange(n)))"
    assert value_of(source, "f(3)") == 3


def test_a_missing_name_or_module_is_an_import_error(emulated):
    with pytest.raises(ModuleNotFoundError, match="nothing does not exist on the virtual"):
        value_of("import cupy.nothing", "0")
    with pytest.raises(ImportError, match="nothing"):
        value_of("from numba.cuda import jit, nothing", "0")


def test_importlib_finds_cupy(emulated):
    assert importlib.util.find_spec("cupy")
    is_ours = importlib.import_module("cupy") is cupy  # An installed CuPy is left alone.
    for name in ("cupy.cuda.nvtx", "cupyx.scipy") if is_ours else ():
        assert importlib.import_module(name) is importlib.import_module(f"gpulab.{name}")


def test_the_libraries_themselves_get_the_real_modules(emulated):
    assert value_of("import numba", "numba", module="gpulab.devices.real") is numba


def test_a_with_block_undoes_it(virtual):
    usual, had_cupy = builtins.__import__, "cupy" in sys.modules
    with gpulab.emulate():
        pass
    assert (builtins.__import__, "cupy" in sys.modules) == (usual, had_cupy)


def test_earlier_imports_are_rebound():
    names = {"nb": numba, "vectorize": numba.vectorize, "sys": sys}
    imports.redirect_imported(names)
    assert (names["nb"].cuda, names["sys"]) == (cuda, sys)
    assert names["vectorize"] is names["nb"].vectorize is not numba.vectorize


def test_on_a_gpu_nothing_changes(gpu):
    with gpulab.emulate():
        names = value_of("import cupy; from numba import cuda", "cupy.__name__, cuda.__name__")
    assert names == ("cupy", "numba.cuda")
