"""Kernels made from a few lines of text, so that a table of cases can hold them."""

import cmath
import itertools
import linecache
import math
import textwrap

import numpy as np
from numba import cuda, float32, float64, int32, int64, uint8, uint32, uint64

from gpulab.simt import Kernel

NAMES = {
    "cmath": cmath,
    "cuda": cuda,
    "math": math,
    "np": np,
    **{str(kind): kind for kind in (float32, float64, int32, int64, uint8, uint32, uint64)},
}
_numbers = itertools.count()


def function(body, parameters="x", **names):
    """`def k(parameters): body`. The body's first line is line 2."""
    text = f"def k({parameters}):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n"
    file = f"snippet{next(_numbers)}.py"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace = NAMES | names | {"__name__": __name__}
    exec(compile(text, file, "exec"), namespace)
    return namespace["k"]


def kernel(body, parameters="x", **names):
    return Kernel(function(body, parameters, **names))


def floats(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def integers(high, *shape, dtype=np.int32, seed=0):
    return np.random.default_rng(seed).integers(0, high, shape).astype(dtype)
