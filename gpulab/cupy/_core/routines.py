"""Which of calibration's routines a call is made of, and how much of each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpulab.cupy._core.kinds import Call
from gpulab.devices.virtual import VirtualArray
from gpulab.profiles.profile import Gpu
from gpulab.schedule.costs import SECTOR_BYTES
from gpulab.schedule.work import WARP_THREADS

_FUNCTIONS = {
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "expm1", "power", "cbrt"),
    *("arcsin", "arccos", "arctan", "arctan2", "arcsinh", "arccosh", "arctanh", "hypot", "erf"),
    *("log", "log2", "log10", "log1p", "logaddexp", "float_power", "erfc", "gamma", "gammaln"),
}
"""Elementwise functions that take tens of instructions."""
_BLOCK_THREADS = 512
_ONE_PASS_FFT = 4096
"""A transform up to this long fits in shared memory. A longer one takes several passes."""
_INVERSE_FLOPS, _EIGH_FLOPS = 8 / 3, 9
"""The textbook counts for the two solvers that calibration times, in units of n cubed."""


class RoutineMix(NamedTuple):
    """A call takes as long as the slowest of its `limits`, each a routine and a size."""

    limits: dict[str, float]
    """The first also gives the host's cost."""
    repeats: float = 1
    guessed: bool = False
    """Whether the routine that stands for the call does other work than it does."""


def plan(call: Call, gpu: Gpu) -> RoutineMix:
    return _PLANNERS.get(call.kind.name, _elementwise)(call, gpu)


def bytes_moved(call: Call) -> int:
    """Distinct bytes read, plus those written. A gap is read too, unless it spans a sector."""
    reads = {array.region.key: array for array in call.reads}.values()
    return sum(map(_traffic, (*reads, *call.writes)))


def _traffic(array: VirtualArray) -> int:
    axes = [(abs(step), n) for step, n in zip(array.strides, array.shape, strict=True) if step]
    step = min((step for step, n in axes if n > 1), default=0)
    return math.prod(n for _, n in axes) * max(array.itemsize, min(step, SECTOR_BYTES))


def _largest(call: Call) -> VirtualArray:
    return max(call.reads + call.writes, key=lambda array: array.size)


def _width(dtype: np.dtype) -> int:
    """32 or 64: the bits of the arithmetic."""
    return 64 if dtype.itemsize // (2 if dtype.kind == "c" else 1) > 4 else 32


def _elementwise(call: Call, gpu: Gpu) -> RoutineMix:
    out = max(call.writes, key=lambda array: array.size)
    arrays = [array for array in call.reads + call.writes if array.size > 1]
    host = "bytes" if len(call.reads) > 1 else "items" if call.reads else "scalar"
    limits = {host: 0.0} | {"items": out.size, "bytes": bytes_moved(call)}
    if out.ndim > 1 and any(a.shape != out.shape or not a.flags.c_contiguous for a in arrays):
        limits = {"broadcast": out.size} | limits
        if any(map(_is_transposed, arrays)):
            limits["transposed"] = out.size
    if call.name.rpartition("_")[2] in _FUNCTIONS:
        limits[f"function{_width(out.dtype)}"] = out.size
    return RoutineMix(limits)


def _is_transposed(array: VirtualArray) -> bool:
    """Whether neighbouring threads touch different sectors."""
    return array.ndim > 1 and array.shape[-1] > 1 and abs(array.strides[-1]) >= SECTOR_BYTES


def _memset(call: Call, gpu: Gpu) -> RoutineMix:
    return RoutineMix({"memset": bytes_moved(call)})


def _gather(call: Call, gpu: Gpu) -> RoutineMix:
    """Indices count as random, and a mask is scanned. A small table stays in the cache."""
    out, selectors = call.writes[0], call.reads[1:]
    if masks := [array.size for array in selectors if array.dtype.kind == "b"]:
        return RoutineMix({"scan": 2 * max(masks), "bytes": bytes_moved(call)}, guessed=True)
    indices = max((array.size for array in selectors if array.dtype.kind in "iu"), default=0)
    table = (call.reads or call.writes)[0].size
    return RoutineMix({"gather": min(indices, table), "items": out.size, "bytes": 2 * out.nbytes})


def _reduction(call: Call, gpu: Gpu) -> RoutineMix:
    """CUB takes one dense array along its innermost axes. CuPy's own kernel takes the rest."""
    array, results = _largest(call), max(call.writes[0].size, 1)
    length = max(array.size // results, 1)
    dense = array.flags.c_contiguous or array.flags.f_contiguous
    innermost = call.details.get("contiguous", results == 1)
    traffic: dict[str, float] = {"reduce": bytes_moved(call)}
    if call.details.get("fused"):  # It takes as long as one block would, even with many results.
        return RoutineMix({"reduce_block": array.size, **traffic})
    if len(call.reads) == 1 and dense and innermost:
        if results == 1:
            return RoutineMix(traffic)
        return RoutineMix({"reduce_rows": results, "reduce_row": length, **traffic})
    # A block makes one result, or up to a warp's worth where those lie side by side.
    side_by_side = 1 if innermost else min(results, WARP_THREADS)
    share = max(side_by_side, _BLOCK_THREADS // length)
    resident = gpu.multiprocessors * gpu.threads_per_multiprocessor // _BLOCK_THREADS
    waves = math.ceil(results / share / resident)
    return RoutineMix({"reduce_block": waves * share * length, **traffic})


def _scan(call: Call, gpu: Gpu) -> RoutineMix:
    out = call.writes[0]
    return RoutineMix({"scan": max(out.size, out.nbytes / 4)}, guessed=out.ndim > 1)


def _sort(call: Call, gpu: Gpu) -> RoutineMix:
    array = _largest(call)
    if call.details.get("length", array.size) < array.size:
        return RoutineMix({"sort_rows": array.size})
    if "argsort" in call.name:
        return RoutineMix({"argsort": array.size})
    return RoutineMix({f"sort{_width(array.dtype)}": array.size})


def _matmul(call: Call, gpu: Gpu) -> RoutineMix:
    dtype = call.writes[0].dtype
    width = 16 if dtype == np.float16 else _width(dtype)
    products = call.details.get("flops", 0) / 2 * (4 if dtype.kind == "c" else 1)
    # A product with a vector does so little arithmetic that reading the matrix takes longer.
    limits = {f"matmul{width}": products, "bytes": bytes_moved(call)}
    return RoutineMix(limits, guessed=dtype.kind not in "fc")


def _fft(call: Call, gpu: Gpu) -> RoutineMix:
    arrays = call.reads + call.writes
    pairs = [array for array in arrays if array.dtype.kind == "c"] or [_largest(call)]
    array = max(pairs, key=lambda each: each.size)
    length, axes = call.details.get("length", array.size), call.details.get("axes", 1)
    rest = int(length)
    for prime in (2, 3, 5, 7):
        while rest and not rest % prime:
            rest //= prime
    # For a large prime factor, Bluestein's method makes two transforms of twice the length.
    slow = rest > 127
    routine, size = "fft", float(array.size * (1 + slow))
    if length <= _ONE_PASS_FFT**axes and (axes > 1 or length < array.size):
        routine, size = "fft_rows", size * axes
    return RoutineMix({f"{routine}{_width(array.dtype)}": size}, 1 + slow, guessed=slow)


def _random(call: Call, gpu: Gpu) -> RoutineMix:
    out = call.writes[0]
    name = call.name.rpartition("_")[2]
    uniform = name in ("rand", "random", "sample", "uniform", "randint", "integers")
    known = uniform or name in ("normal", "randn", "lognormal")
    doubles = out.size * min(out.itemsize / 8, 1)
    return RoutineMix({"uniform" if uniform else "normal": doubles}, guessed=not known)


def _stencil(call: Call, gpu: Gpu) -> RoutineMix:
    taps = call.writes[0].size * call.details.get("taps", 1)
    return RoutineMix({"filter": taps, "bytes": bytes_moved(call)})


def _solver(call: Call, gpu: Gpu) -> RoutineMix:
    matrix = _largest(call)
    iterative = any(word in call.name for word in ("svd", "eig", "lstsq", "pinv"))
    size: float = matrix.size * min(matrix.shape[-2:], default=1)
    if flops := call.details.get("flops"):
        size = flops / (_EIGH_FLOPS if iterative else _INVERSE_FLOPS)
    return RoutineMix({"eigen" if iterative else "factor": size}, guessed=True)


def _sparse(call: Call, gpu: Gpu) -> RoutineMix:
    return RoutineMix({"bytes": bytes_moved(call)}, guessed=True)


_PLANNERS: dict[str, Callable[[Call, Gpu], RoutineMix]] = {
    "memset": _memset,
    "gather": _gather,
    "reduction": _reduction,
    "scan": _scan,
    "sort": _sort,
    "matmul": _matmul,
    "fft": _fft,
    "random": _random,
    "stencil": _stencil,
    "solver": _solver,
    "sparse": _sparse,
}
