"""CUDA C, compiled on first use. CuPy keeps the machine code on disk for the next process."""

import functools
import re
from pathlib import Path

import cupy

from gpulab.devices.launches import CudaFunction

_LOCAL_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


@functools.cache
def load_module(path: Path, names: tuple[str, ...] = ()) -> cupy.RawModule:
    """The module in a `.cu` file. `names` are C++ functions or template instances to reach."""
    return cupy.RawModule(code=_source(path), options=("-std=c++17",), name_expressions=names)


@functools.cache
def load_function(function: CudaFunction) -> cupy.RawKernel:
    """One kernel, ready to launch. A template is compiled for this instance alone."""
    return load_module(function.file, (function.name,)).get_function(function.name)


def _source(path: Path) -> str:
    # Headers are pasted in because CuPy's cache would not notice a change to one.
    text = path.read_text(encoding="utf-8")
    return _LOCAL_INCLUDE.sub(lambda include: _source(path.parent / include[1]), text)
