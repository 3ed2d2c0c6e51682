"""Every instance of the engine's templates compiles, with no GPU."""

import itertools

import numpy as np
import pytest

from gpulab.kernels.engine.items import ITEM_TYPES, instance

nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed.")

WORDS = [np.dtype(f"u{size}") for size in (1, 2, 4, 8)]
INEXACT = [dtype for dtype in ITEM_TYPES if dtype.kind in "fc"]
INTEGERS = [np.dtype(name) for name in ("i1", "u1", "i2", "u2", "i4", "u4")]
FITS = [np.dtype(name) for name in ("u1", "i2", "i4", "i8", "f4", "f8")]
INSTANCES = {
    "decode.cu": [
        ("unpack",),
        *(("swap_bytes", word) for word in WORDS[1:]),
        *(("shift", word) for word in WORDS),
        *(("join_iq", np.dtype(f"u{i.itemsize}"), i, c) for i in INTEGERS for c in INEXACT[-2:]),
        *(("rescale", *pair) for pair in itertools.product(FITS, FITS[-2:])),
        *(("convert", a, b) for a in ITEM_TYPES for b in INEXACT if np.can_cast(a, b)),
    ],
    "linear.cu": [
        *itertools.product(("axpb", "saxpy"), INEXACT),
        ("clear",),
    ],
    "histogram.cu": [("histogram", dtype) for dtype in ITEM_TYPES if dtype.kind != "c"],
    "spectra.cu": [
        *(("cut_segments", a, b) for a in ITEM_TYPES for b in INEXACT[1:] if np.can_cast(a, b)),
        *(("add_power", real) for real in INEXACT[1:3]),
    ],
    "stats.cu": [("stats", dtype) for dtype in ITEM_TYPES],
}


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", INSTANCES)
def test_instances_compile(file, architecture):
    functions = [instance(file, *each) for each in INSTANCES[file]]
    path = functions[0].file
    _, program = nvrtc.nvrtcCreateProgram(path.read_bytes(), file.encode(), 0, [], [])
    for function in functions:
        nvrtc.nvrtcAddNameExpression(program, function.name.encode())
    options = [f"-arch={architecture}", f"-I{path.parent}", "-std=c++17", "-ftz=true"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (int(status), log.decode().strip("\0")) == (0, "")
