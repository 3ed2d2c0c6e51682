"""The package runs on what a browser has: no Numba, SciPy, psutil, JupyterLab or threads."""

import os
import subprocess
import sys

import numpy as np
from scipy.io import wavfile

SCRIPT = """
import importlib, pathlib, sys, sysconfig, threading
for name in "numba llvmlite scipy psutil jupyterlab ipykernel nbformat nbgrader click".split():
    sys.modules[name] = None
def refuse(*args): raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
sysconfig.get_paths()  # It is found by the name of the platform.
sys.platform = "emscripten"

import gpulab, numpy as np
NOT_THERE = tuple("gpulab." + name for name in (
    "__main__ cli site grading.classroom devices.real devices.read_queue devices.compiled_readers "
    "cupyx.scipy. experiments.calibration engine.long_jobs.cluster"
).split())
root = pathlib.Path(gpulab.__file__).parents[1]
for path in root.glob("gpulab/**/*.py"):
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if not name.startswith(NOT_THERE):
        importlib.import_module(name)

from gpulab import ops
frequencies, density = gpulab.process("tone.wav", ops.Spectrum(64), progress=False).value
assert frequencies[density.argmax()] == 1 / 8
gpulab.process("tone.wav", ops.Map(lambda x: x / 2), out="half.npy", progress=False)
try:
    gpulab.process("tone.wav", ops.Map(lambda x: 1 / 0), out="never.npy", progress=False)
except ZeroDivisionError:
    pass

gpulab.emulate()
from numba import cuda, float32, int64, types, vectorize, void
assert types.float32 is float32
assert float32(0.1) == np.float32(0.1)
@cuda.jit(void(float32[::1]))
def reverse(x):
    tile = cuda.shared.array(32, float32)
    tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
    cuda.syncthreads()
    x[cuda.threadIdx.x] = tile[31 - cuda.threadIdx.x]
x = cuda.to_device(np.arange(32, dtype="f4"))
reverse[1, 32](x)
assert x.copy_to_host()[0] == 31
@vectorize([float32(float32, int64)], target="cuda")
def scale(a, n):
    return a * float32(n) + types.uint8(257)
assert scale(x, 2).copy_to_host()[0] == 63
@cuda.jit((float32[:, :], types.boolean))
def fill(table, on):
    kept = cuda.local.array(1, dtype=types.int32)
    kept[0] = 2.5
    table[0, 0] = kept[0] * on
fill[1, 1](table := cuda.device_array((1, 1), "f4"), True)
assert table.copy_to_host()[0, 0] == 2
import numba as nb
@nb.cuda.jit
def number(x):
    x[nb.cuda.grid(1)] = nb.int32(nb.cuda.grid(1) / 2)
number[1, 32](x)
assert x.copy_to_host()[31] == 15
"""


def test_every_module_imports_and_files_and_kernels_run(tmp_path):
    tone = np.sin(np.pi / 4 * np.arange(4096), dtype="f4")
    wavfile.write(tmp_path / "tone.wav", 8000, tone)
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"GPULAB_DEVICE": "virtual"}
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "half.npy"), tone / 2)
    assert sorted(os.listdir(tmp_path)) == ["half.npy", "script.py", "tone.wav"]
