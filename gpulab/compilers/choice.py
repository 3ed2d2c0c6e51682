"""Which compiler is used, and compiling with it through the cache."""

import functools
import os
import sys
from collections.abc import Callable

from gpulab.compilers import cache
from gpulab.compilers.clang import Clang
from gpulab.compilers.compiled import Compiled
from gpulab.compilers.diagnostics import refusal
from gpulab.compilers.nvrtc import Nvrtc
from gpulab.compilers.source import Compiler, CudaSource
from gpulab.errors import GpuLabError

COMPILER_VARIABLE = "GPULAB_COMPILER"
_COMPILERS: dict[str, Callable[[], Compiler]] = {"nvrtc": Nvrtc, "clang": Clang}
_PACKAGES = {
    "nvrtc": 'cuda-pathfinder "cuda-toolkit[cccl,cudart,nvrtc]==13.0.*"',
    "clang": "ziglang",
}


def compile_source(source: CudaSource, compiler: str | None = None) -> Compiled:
    """`source` as PTX. Raises `CompileException`, which names the line at fault.

    `compiler` is "nvrtc" or "clang". By default it is GPULAB_COMPILER's, else the first found.
    """
    name = _chosen(compiler)
    return _remembered(source, name) if source.self_contained else _compile(source, name)


def find_compiler(name: str | None = None) -> Compiler | None:
    """The compiler that `compile_source` would use, if it is installed."""
    name = _chosen(name)
    return next(filter(None, map(_load, [name] if name else _COMPILERS)), None)


def install_advice(name: str | None = None) -> str:
    """How to get a compiler on this machine."""
    if sys.platform == "emscripten":
        return (
            "A browser has none, so only the course's own C runs here, as it was written. To run "
            "yours, use File > Download, and open the notebook where gpulab is installed."
        )
    usual = "clang" if sys.platform == "darwin" else "nvrtc"
    name = _chosen(name) or usual
    pip = f"`pip install {_PACKAGES[name]}`"
    if name != usual:
        return f"Run {pip}, or unset {COMPILER_VARIABLE}."
    return f"Run `python3 start.py setup` in the gpulab folder, or {pip}. Then restart Python."


def _chosen(name: str | None) -> str:
    name = (name or os.environ.get(COMPILER_VARIABLE, "")).strip().lower()
    if name and name not in _COMPILERS:
        raise GpuLabError(
            f"There is no compiler {name!r}. Set {COMPILER_VARIABLE} to nvrtc or clang."
        )
    return name


@functools.cache
def _load(name: str) -> Compiler | None:
    try:
        return _COMPILERS[name]()
    except (ImportError, OSError, RuntimeError):  # A library that is not found is a RuntimeError.
        return None


def _compile(source: CudaSource, name: str) -> Compiled:
    compiler, cacheable = find_compiler(name), source.self_contained
    output = cache.load(source, compiler.version if compiler else None) if cacheable else None
    if compiler and not (output and output.ptx):  # A missing header may have been installed since.
        output = compiler.compile(source)
        if cacheable:  # Even a refusal, since a lesson may show one where there is no compiler.
            cache.store(source, output)
    if output is None:
        raise GpuLabError(
            "This is CUDA C, so it needs a compiler, and none was found. " + install_advice(name)
        )
    if not output.ptx:
        raise refusal(source, output.compiler, output.log)
    return Compiled(source, output)


_remembered = functools.lru_cache(maxsize=256)(_compile)
