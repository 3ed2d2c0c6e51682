"""NVRTC and Numba's compiler, neither of which needs a GPU."""

import functools
import importlib.util
import types
from pathlib import Path

import pytest

import gpulab

PACKAGE = Path(gpulab.__file__).parent
ARCHITECTURES = [75, 90]


def compile_cuda_c(path, architecture, names=()):
    """The PTX of a .cu file, after it has also been assembled. `names` are template instances."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
    try:
        _, program = nvrtc.nvrtcCreateProgram(path.read_bytes(), path.name.encode(), 0, [], [])
    except RuntimeError as error:
        pytest.skip(f"NVRTC cannot be loaded: {error}")
    for name in names:
        nvrtc.nvrtcAddNameExpression(program, name.encode())
    options = [f"-arch=sm_{architecture}", "-std=c++17", f"-I{path.parent}"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    try:
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
        assert "warning" not in log, log
        return _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def compile_numba(kernel, signature, architecture, monkeypatch):
    """The PTX of a kernel, rebound to Numba as the real device would rebind it."""
    pytest.importorskip("numba_cuda", reason="numba-cuda is not installed")
    from numba import cuda
    from numba.cuda import dispatcher

    capability = divmod(architecture, 10)
    # Numba asks the driver which card a device function is for.
    card = types.SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: card)
    function = _numba_kernels().dispatcher_for(kernel).py_func
    return cuda.compile_ptx(function, signature, cc=capability)[0]


@functools.cache
def _numba_kernels():
    """The module alone: the package around it imports CuPy, which compiling does not need."""
    path = PACKAGE / "devices" / "real" / "numba_kernels.py"
    spec = importlib.util.spec_from_file_location("numba_kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _text(program, get_size, get_text):
    buffer = bytearray(get_size(program)[1])
    get_text(program, buffer)
    return buffer.decode().rstrip("\0")
