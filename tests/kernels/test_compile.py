"""Every kernel in the package compiles, for an old card and a new one, with no GPU."""

import importlib
import inspect
import pkgutil
import re

import numpy as np
import pytest

import gpulab.kernels
from gpulab.kernels import filters, tables
from gpulab.simt import Kernel
from tests.kernels.compilers import ARCHITECTURES, PACKAGE, compile_cuda_c, compile_numba

SPACES = ["global", "ldg", "constant", "texture", "shared", "constant_and_shared"]
INSTANCES = {
    "filters.cu": [f"filter_{space}<9>" for space in SPACES],
    "histogram.cu": ["histogram<float>"],
    "saxpy_levers.cu": ["levers<1, 1, false, false>", "levers<4, 8, true, true>"],
}

# An array is a vector of float32 unless it is named here, by module and argument.
SCALARS = {int: "int64", float: "float64", np.float32: "float32"}
MATRIX, WORDS = "float32[:, ::1]", "uint32[::1]"
ARRAYS = {
    "byte_order": {"words": WORDS},
    "layouts": {"structs": MATRIX, "arrays": MATRIX},
    "tables": {"first": WORDS, "step": WORDS},
    "transposes": {"x": MATRIX, "out": MATRIX},
}
MADE_ON_DEMAND = {
    tables.read_constant: (np.ones(tables.TILE, np.float32),),
    filters.filter_constant_and_shared: (np.ones(9, np.float32), 128),
}


def kernels_in(value):
    if isinstance(value, Kernel) and not value.device:
        yield value
    elif isinstance(value, dict):
        for member in value.values():
            yield from kernels_in(member)
    elif inspect.isfunction(value) and value in MADE_ON_DEMAND:
        yield value(*MADE_ON_DEMAND[value])


def numba_kernels():
    """One kernel for each `def`, however many a factory has made of it."""
    found = {}
    for entry in pkgutil.walk_packages(gpulab.kernels.__path__, "gpulab.kernels."):
        members = vars(importlib.import_module(entry.name))
        for kernel in kernels_in({k: v for k, v in members.items() if not k.startswith("__")}):
            found[kernel.py_func.__code__] = kernel
    return list(found.values())


def signature(kernel):
    arrays = ARRAYS.get(kernel.py_func.__module__.rpartition(".")[2], {})
    parameters = inspect.signature(kernel.py_func).parameters.values()
    kinds = [SCALARS.get(p.annotation) or arrays.get(p.name, "float32[::1]") for p in parameters]
    return f"void({', '.join(kinds)})"


KERNELS = numba_kernels()


def test_no_numba_kernel_escapes_the_search():
    sources = [path.read_text("utf-8") for path in (PACKAGE / "kernels").rglob("*.py")]
    decorated = re.findall(r"^ *@cuda\.jit(?!\(device=True)", "\n".join(sources), re.MULTILINE)
    assert len(KERNELS) == len(decorated) > 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda k: f"{k.py_func.__module__}.{k.name}")
def test_numba_kernel_compiles_without_float64(kernel, architecture, monkeypatch):
    ptx = compile_numba(kernel, signature(kernel), architecture, monkeypatch)
    assert ".entry" in ptx
    assert ".f64" not in ptx


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.cu")), ids=lambda path: path.name)
def test_cuda_c_compiles(path, architecture):
    names = INSTANCES.get(path.name, [])
    ptx = compile_cuda_c(path, architecture, names)
    plain = re.findall(r'^extern "C" __global__', path.read_text("utf-8"), re.MULTILINE)
    assert ptx.count(".entry") >= len(plain) + len(names)


@pytest.mark.parametrize(
    ("file", "kernel", "instruction"),
    [
        ("saxpy.cu", "with_float2", r"st\.global\.(v2\.[fb]32|b64)"),
        ("saxpy.cu", "with_float4", r"st\.global\.(v4\.[fb]32|v2\.b64)"),
        ("tables.cu", "read_global", r"ld\.global\.[fb]32"),
        ("tables.cu", "read_ldg", r"ld\.global\.nc"),
        ("tables.cu", "read_constant", r"ld\.const"),
        ("tables.cu", "read_texture", r"tex\.1d"),
        ("tables.cu", "read_shared", r"ld\.shared"),
    ],
)
def test_a_rung_uses_the_instruction_that_it_is_named_for(file, kernel, instruction):
    ptx = compile_cuda_c(PACKAGE / "kernels" / file, 90)
    body = ptx.split(f".entry {kernel}(")[1].split(".entry")[0]
    assert re.search(instruction, body)


def test_a_broken_kernel_does_not_pass(tmp_path):
    path = tmp_path / "broken.cu"
    path.write_text('extern "C" __global__ void broken(float* x) { x[0] = missing; }')
    with pytest.raises(AssertionError, match="missing"):
        compile_cuda_c(path, 90)


@pytest.mark.parametrize("strided", ["true", "false"])
def test_mixed_levers_keep_every_access_wide(strided):
    path = PACKAGE / "kernels" / "saxpy_levers.cu"
    ptx = compile_cuda_c(path, 90, [f"levers<4, 4, {strided}, false>"])
    accesses = re.findall(r"(?:ld|st)\.global\.(\S+)", ptx)
    assert len(accesses) == 12
    assert set(accesses) <= {"v4.f32", "v4.b32", "v2.b64"}
