"""The same host programs under gpulab's virtual GPU, gpulab's real one, and Numba itself."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpulab import GpuLabError, cuda
from gpulab.cuda import arrays, context, launching, streams
from tests.cuda.programs import MISTAKES, PROGRAMS

ARRAY_NAMES = set(dir(arrays.DeviceNDArray)) - {"alloc_size"}  # which Numba sets on each array

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(low occupancy|copy overhead)")


@pytest.fixture
def numba_cuda():
    pytest.importorskip("numba_cuda")
    return pytest.importorskip("numba.cuda")


def check(program, module):
    for found, expected in zip(*program(module), strict=True):
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize("program", PROGRAMS)
def test_program_under_gpulab(program, device):
    check(program, cuda)


@pytest.mark.gpu
@pytest.mark.parametrize("program", PROGRAMS)
def test_program_under_numba(program, numba_cuda):
    check(program, numba_cuda)


@pytest.mark.parametrize("words", MISTAKES)
def test_mistake_under_gpulab(words, device):
    with pytest.raises(GpuLabError, match=words):
        MISTAKES[words](cuda)


@pytest.mark.gpu
@pytest.mark.parametrize("words", MISTAKES)
def test_mistake_under_numba(words, numba_cuda):
    with pytest.raises(Exception, match=r"\w") as refusal:
        MISTAKES[words](numba_cuda)
    assert not isinstance(refusal.value, NameError)


def test_nothing_is_offered_that_numba_lacks(numba_cuda):
    driver = numba_cuda.cudadrv.driver
    for name in cuda.__all__:
        if inspect.ismodule(getattr(cuda, name)) and not hasattr(numba_cuda, name):
            importlib.import_module(f"numba.cuda.{name}")
    for ours, theirs, names in (
        (cuda, numba_cuda, cuda.__all__),
        (cuda.random, numba_cuda.random, cuda.random.__all__),
        (arrays.DeviceNDArray, numba_cuda.devicearray.DeviceNDArray, ARRAY_NAMES),
        (streams.Stream, driver.Stream, dir(streams.Stream)),
        (streams.Event, driver.Event, dir(streams.Event)),
        (context.Context, driver.Context, ["get_memory_info", "synchronize"]),
        (launching.Dispatcher, numba_cuda.dispatcher.CUDADispatcher, ["forall"]),
    ):
        for name in (name for name in names if not name.startswith("_")):
            mine, numbas = getattr(ours, name), getattr(theirs, name)
            if inspect.isfunction(mine) and name not in ("jit", "reshape", "mapped"):
                assert set(parameters(mine).items()) <= set(parameters(numbas).items()), name


def parameters(function):
    return {
        position: (parameter.name, parameter.default)
        for position, parameter in enumerate(inspect.signature(function).parameters.values())
    }


@pytest.mark.gpu
def test_the_device_describes_itself_as_under_numba(gpu, numba_cuda):
    ours, theirs = cuda.get_current_device(), numba_cuda.get_current_device()
    names = [name for name in dir(ours) if not name.startswith("_") and name != "reset"]
    names += ["CLOCK_RATE", "uuid"]
    assert {n: getattr(ours, n) for n in names} == {n: getattr(theirs, n) for n in names}


WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
import gpulab
from gpulab import cuda
from tests.cuda.programs import PROGRAMS

with gpulab.use("virtual"):
    for program in PROGRAMS:
        program(cuda)
    cuda.random.create_xoroshiro128p_states(4, seed=1)
"""


def test_the_virtual_gpu_needs_no_numba():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", WITHOUT_NUMBA], cwd=root, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
