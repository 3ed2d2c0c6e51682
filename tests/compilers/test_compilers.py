"""Both compilers give PTX, signatures, layouts, and errors that name the learner's line."""

import re

import numpy as np
import pytest

from gpulab import GpuLabError
from gpulab.compilers import CompileException, CudaSource, cache, choice, compile_source
from gpulab.compilers.c_types import c_type
from gpulab.compilers.dwarf import Attribute, DebugEntry, Tag

TYPES = CudaSource(
    """\
#include <cupy/complex.cuh>
struct Particle { float x; char kind; double mass[2]; Particle* next; };
enum Mode { FAST = -1, EXACT };
typedef float real_t;
__constant__ float weights[2][5];
namespace inner { __global__ void reset(int* a) { *a = 0; } }
template <class T, int N> __global__ void fill(T* a) { *a = N; }
extern "C" __global__ void mixed(const Particle* __restrict__ p, real_t* y, float4 v,
                                 cudaTextureObject_t t, Mode m, bool, size_t n, complex<float> z) {
  *y = p->x + weights[1][n] + OFFSET;
}
""",
    options=("-D", "OFFSET=2", "-arch=sm_70"),
    name_expressions=("fill<short, 2>", "inner::reset"),
)
BAD_INSTANCE = "#include <cupy/complex.cuh>\nvoid f(complex<int*> z) { norm(z); }"


def test_the_signature_comes_from_the_compiler(compiler):
    kernel = compile_source(TYPES).kernels["mixed"]
    assert str(kernel) == (
        "mixed(const Particle* p, real_t* y, float4 v, cudaTextureObject_t t, Mode m, bool, "
        "size_t n, complex<float> z)"
    )
    p, y, v, t, *numbers = (parameter.type for parameter in kernel.parameters)
    fields = [("x", "f4"), ("kind", "i1"), ("mass", "f8", 2), ("next", "u8")]
    assert (p.target.dtype, p.target.const) == (np.dtype(fields, align=True), True)
    assert (y.target.dtype, y.target.const) == (np.float32, False)
    assert (v.dtype.names, t.kind) == (("x", "y", "z", "w"), "texture")
    assert [number.dtype for number in numbers] == ["i4", "?", "u8", "c8"]
    assert (kernel.registers > 0) == (compiler == "nvrtc")


def test_names_variables_and_lines(compiler):
    module = compile_source(TYPES)
    fill, reset = (module.kernels[module.lowered_names[name]] for name in TYPES.name_expressions)
    assert (fill.parameters[0].type.target.dtype, reset.name) == (np.int16, "reset")
    assert module.variables["weights"].type.dtype == np.dtype(("f4", (2, 5)))
    assert '"kernel.cu"' in module.ptx
    assert module.line("kernel.cu", 10).text == "*y = p->x + weights[1][n] + OFFSET;"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            CudaSource("__global__ void f(int* x) {\n  x[0] = y;\n}"),
            r"line 2: x\[0\] = y;\n.*\by\b",
        ),
        (CudaSource("#include <stdio.h>"), r"(?s)line 1: #include <stdio.h>.*need no #include"),
        (CudaSource('#include "a.h"', headers=(("a.h", "\n\noops;"),)), r"a.h, line 3: oops;"),
        (CudaSource(BAD_INSTANCE), r"^[^/]*line 2: .*norm"),
        (CudaSource("#include <mma.h>"), "no tensor cores"),
        (CudaSource("__device__ float f() { return FLT_MAX; }"), "use a %%cuda_c cell"),
        (CudaSource("__device__ half h;"), "Add #include <cuda_fp16.h>"),
        (CudaSource("__global__ void f(int* x) { *x = __shfl_down(*x, 1); }"), "the _sync forms"),
        (CudaSource("texture<float, 2> image;"), "removed texture references"),
        (CudaSource("", options=("--quick",)), "--quick"),
        (CudaSource("", name_expressions=("absent<int>",)), "absent"),
    ],
)
def test_an_error_names_its_cause(compiler, source, message):
    with pytest.raises(CompileException, match=message):
        compile_source(source)


@pytest.mark.parametrize("compiler", ["nvrtc"], indirect=True)
def test_the_assemblers_error_is_shown(compiler):
    code = "__global__ void f(int* x) { volatile __shared__ int t[20000]; *x = t[*x]; }"
    with pytest.raises(CompileException, match=r"(?s)too much shared data.*48 KiB"):
        compile_source(CudaSource(code))


def test_an_edited_header_is_read_again(compiler, tmp_path):
    source = CudaSource('#include "n.h"\n__global__ void f(int* x) { *x = N; }', (f"-I{tmp_path}",))
    for value in "123456", "567890":
        (tmp_path / "n.h").write_text(f"#define N {value}")
        assert value in compile_source(source).ptx


def test_with_no_compiler_the_cache_serves_what_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    source = CudaSource('extern "C" __global__ void shipped(float* x) { *x = 1; }')
    ptx, broken = compile_source(source).ptx, CudaSource(source.code.replace(";", ""))
    with pytest.raises(GpuLabError) as refused:
        compile_source(broken)
    monkeypatch.setattr(choice, "_load", lambda name: None)
    with pytest.raises(refused.type, match=re.escape(str(refused.value))):
        compile_source(broken)
    choice._remembered.cache_clear()
    again = compile_source(source)
    assert (again.ptx, str(again.kernels["shipped"])) == (ptx, "shipped(float* x)")
    with pytest.raises(GpuLabError, match=r"needs a compiler.*start\.py setup.*pip install"):
        compile_source(CudaSource(source.code.replace("1", "2")))


def test_a_damaged_or_unwritable_cache_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    source = CudaSource('extern "C" __global__ void kept() {}')
    compile_source(source)
    (stored,) = tmp_path.iterdir()
    stored.write_text('{"version": 1, "out')
    for folder in tmp_path, stored:
        monkeypatch.setenv(cache.FOLDER_VARIABLE, str(folder))
        choice._remembered.cache_clear()
        assert "kept" in compile_source(source).kernels


def test_an_unknown_compiler(monkeypatch):
    monkeypatch.setenv("GPULAB_COMPILER", "gcc")
    with pytest.raises(GpuLabError, match="nvrtc or clang"):
        compile_source(TYPES)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("_ZN6thrust7complexIfEE", "c8"), ("_ZN6thrust7complexIdEE", "c16"), ("__half", "f2")],
)
def test_a_number_class_is_known_by_the_name_that_nvrtc_12_gives_it(name, dtype):
    assert c_type(DebugEntry(Tag.STRUCTURE, {Attribute.NAME: name.encode()})).dtype == dtype
