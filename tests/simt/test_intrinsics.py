"""`cuda.libdevice`, `fp16` and `bf16` have Numba's names and types, and a GPU's values."""

import importlib
import itertools
import re

import numpy as np
import pytest

import gpulab
from gpulab import cuda
from gpulab.simt.numba.compiler.types import TupleType
from gpulab.simt.numba.frontend import LANGUAGE
from tests.simt.snippets import function


def numbas(module):
    pytest.importorskip("numba_cuda", reason="numba-cuda is not installed")
    return importlib.import_module(f"numba.cuda.{module}")


def ours(module):
    start = f"cuda.{module}."
    return {n.removeprefix(start): f for n, f in LANGUAGE.functions.items() if n.startswith(start)}


def results_of(intrinsic):
    return intrinsic.result.items if isinstance(intrinsic.result, TupleType) else [intrinsic.result]


def test_libdevice_has_numbas_functions_and_types():
    theirs = {
        name.removeprefix("__nv_"): (
            [str(arg.ty) for arg in args if not arg.is_ptr],
            [str(t) for t in (result, *(a.ty for a in args if a.is_ptr)) if str(t) != "none"],
        )
        for name, (result, args) in numbas("libdevicefuncs").functions.items()
    }
    assert theirs == {
        name: (list(map(str, each.parameters)), list(map(str, results_of(each))))
        for name, each in ours("libdevice").items()
    }


@pytest.mark.parametrize("module", ["fp16", "bf16"])
def test_the_16_bit_modules_have_numbas_names(module):
    theirs = numbas(module)
    offered = set(theirs.__all__) - {"typing_registry", "target_registry", "__half", "atomicAdd"}
    assert offered <= set(ours(module)) <= set(vars(theirs))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("fadd_ru(1, 1e-30)", 1 + 2.0**-23),
        ("dadd_rd(1, -1e-300)", 1 - 2.0**-53),
        ("fmul_rz(3e38, -2)", float(np.finfo(np.float32).min)),
        ("fdiv_rz(1, 0)", np.inf),
        ("dsqrt_rd(2)", np.nextafter(2**0.5, 0)),
        ("int2float_rz(2**24 + 3)", 2**24 + 2),
        ("uint2float_rn(-1)", 2**32),
        ("float2int_rd(-0.5)", -1),
        ("double2uint_rn(-7.0)", 0),
        ("float_as_int(1.0)", 0x3F800000),
        ("byte_perm(0x11223344, 0, 0x0123)", 0x44332211),
        ("umul64hi(-1, 4)", 3),
        ("mul24(2**24 - 1, 5)", -5),
        ("sinpi(1e15)", 0),
        ("remquo(29, 3)[1]", 2),
    ],
)
def test_libdevice_value(device, call, expected):
    x = np.zeros(1)
    cuda.jit(function(f"x[0] = cuda.libdevice.{call}", cuda=cuda))[1, 1](x)
    assert x[0] == expected


def values_on(kind, module, names):
    """Each function, on numbers that are inside the domains of most."""
    table, lines = ours(module), ["i = cuda.grid(1)"]
    labels = []
    for name in names:
        args = [
            f"{'n' if str(t)[0] in 'iu' else 'x'}[{position}, i]"
            for position, t in enumerate(table[name].parameters)
        ]
        kinds = [
            {"bfloat16": "cuda.bf16.bfloat16"}.get(str(t), f"np.{t}")
            for t in table[name].parameters
        ]
        args[0] += " % 4" * bool(re.fullmatch("[jy]nf?", name))
        call = f"cuda.{module}.{name}({', '.join(map('{}({})'.format, kinds, args))})"
        parts = [""] if len(results_of(table[name])) == 1 else ["[0]", "[1]"]
        for part in parts:
            widen = "float32" if "float16" in str(table[name].result) else ""
            lines.append(f"y[{len(labels)}, i] = {widen}({call}{part})")
            labels.append(name + part)
    x = np.array(list(itertools.product([0.3, -0.7, 1.5, 2.5, 9.1], [0.6, -3.3], [1.1]))).T
    n = np.array(list(itertools.product([1, 7, 300, 2049, 30001], [2, -5], [0x3210]))).T
    y = np.zeros((len(labels), x.shape[1]))
    with gpulab.use(kind):
        kernel = cuda.jit(function("\n".join(lines), "x, n, y", cuda=cuda))
        kernel[1, x.shape[1]](x.copy(), n.copy(), y)
    return dict(zip(labels, y, strict=True))


@pytest.mark.gpu
@pytest.mark.parametrize("module", ["libdevice", "fp16", "bf16"])
def test_every_function_gives_the_gpus_values(module):
    names = [name for name in ours(module) if name != "bfloat16"]
    virtual, real = (values_on(kind, module, names) for kind in ("virtual", "cuda"))
    inexact = {"libdevice": 1e-5, "fp16": 2e-3, "bf16": 2e-2}[module]
    wrong = {
        name: (virtual[name], real[name])
        for name in virtual
        for tolerance in [0 if re.search("_r[nzud]$|_as_", name) else inexact]
        if not np.allclose(virtual[name], real[name], tolerance, tolerance / 10, equal_nan=True)
    }
    assert not wrong, str(wrong)
