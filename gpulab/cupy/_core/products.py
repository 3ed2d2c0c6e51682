"""Matrix products, and the other sums of products."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.cupy._core import assignment, kinds, views
from gpulab.cupy._core.array import allocate, blank, ndarray
from gpulab.cupy._core.calls import check_out, compute, on_device, run
from gpulab.cupy._core.elementwise import UFUNCS
from gpulab.cupy._core.transfers import asarray
from gpulab.unbacked import broadcast_shapes

_DIRECT_TAPS = 1024


def matmul(x1: object, x2: object, /, out: ndarray | None = None, **options: Any) -> ndarray:
    """The matrix product, of stacks of matrices too."""
    a, b = on_device(x1), on_device(x2)
    if (axes := options.pop("axes", None)) is not None:
        return _along_axes(a, b, axes, out, **options)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul takes no scalars. Use * to scale an array.")
    if a.shape[-1] != (depth := b.shape[-2:][0]):
        raise ValueError(f"Shapes {a.shape} and {b.shape} do not fit: {a.shape[-1]} != {depth}.")
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*stack, *a.shape[-2:-1], *b.shape[1:][-1:])
    dtype = np.dtype(options.pop("dtype", None) or np.promote_types(a.dtype, b.dtype))
    casting = options.pop("casting", "same_kind")
    if options:
        raise TypeError(f"matmul takes no {', '.join(options)} on the virtual GPU.")
    if out is not None:
        check_out(out, shape)
        if not np.can_cast(dtype, out.dtype, casting):
            raise TypeError(f"Cannot cast matmul's {dtype} to out's {out.dtype}.")
    if math.prod(shape) == 1 and a.ndim <= 2 and b.ndim <= 2:
        products = UFUNCS["multiply"](a.ravel(), b.ravel(), dtype=dtype)
        total = products.sum(dtype=dtype).reshape(shape)
        return total.copy() if out is None else assignment.copy_kernel(total, out)
    a, b = asarray(a, dtype), asarray(b, dtype)
    result = allocate(shape, dtype, "C", "anything") if out is None else out
    flops = 2 * result.size * depth
    run("cupy_matmul", kinds.MATMUL, _matmul, (a, b), (result,), {"flops": flops})
    return result


def _along_axes(a: ndarray, b: ndarray, axes: Any, out: ndarray | None, **options: Any) -> ndarray:
    """`axes` says where the matrices lie in each of the two arguments, and in the result."""
    moveaxis = views.FUNCTIONS["moveaxis"]
    last = [range(-len(each), 0) for each in axes]
    product = matmul(moveaxis(a, axes[0], last[0]), moveaxis(b, axes[1], last[1]), **options)
    product = moveaxis(product, last[2], axes[2])
    return product if out is None else assignment.copy_kernel(product, out)


def _matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """BLAS has no halves or integers, but holds most of their products exactly in wider floats."""
    if a.dtype.char == "e":
        a, b = a.astype(np.float32), b.astype(np.float32)
    elif a.dtype.kind in "biu" and a.size and b.size:
        largest = [max(int(x.max()), -int(x.min())) for x in (a, b)]
        if math.prod(largest) * a.shape[-1] < 2**53:
            out[...] = (a.astype(float) @ b.astype(float)).astype(np.int64).astype(a.dtype)
            return
    np.matmul(a, b, out=out, casting="unsafe")


def dot(a: ndarray, b: ndarray, out: ndarray | None = None) -> ndarray:
    a, b = on_device(a), on_device(b)
    if out is not None and (out.dtype != np.result_type(a.dtype, b.dtype) or out.flags.fnc):
        raise ValueError("out must be C-contiguous, and of the product's dtype.")
    if not (a.ndim and b.ndim):
        return UFUNCS["multiply"](a, b, out=out)
    if b.ndim <= 2:
        return matmul(a, b, out)
    result = tensordot(a, b, (-1, -2))
    return result if out is None else assignment.copy_kernel(result, out)


def tensordot(a: ndarray, b: ndarray, axes: Any = 2) -> ndarray:
    a, b = on_device(a), on_device(b)
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    normalized = np.lib.array_utils.normalize_axis_tuple
    summed_a, summed_b = (normalized(side, x.ndim) for side, x in zip(pair, (a, b), strict=True))
    if [a.shape[i] for i in summed_a] != [b.shape[i] for i in summed_b]:
        raise ValueError(f"Shapes {a.shape} and {b.shape} do not fit along axes {axes}.")
    kept_a = [i for i in range(a.ndim) if i not in summed_a]
    kept_b = [i for i in range(b.ndim) if i not in summed_b]
    rows, columns = [a.shape[i] for i in kept_a], [b.shape[i] for i in kept_b]
    depth = math.prod(a.shape[i] for i in summed_a)
    left = a.transpose([*kept_a, *summed_a]).reshape(math.prod(rows), depth)
    right = b.transpose([*summed_b, *kept_b]).reshape(depth, math.prod(columns))
    return matmul(left, right).reshape(rows + columns)


def inner(a: ndarray, b: ndarray) -> ndarray:
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else UFUNCS["multiply"](a, b)


def outer(a: ndarray, b: ndarray, out: ndarray | None = None) -> ndarray:
    return UFUNCS["multiply"](a.ravel()[:, None], b.ravel()[None, :], out=out)


def vdot(a: ndarray, b: ndarray) -> ndarray:
    return matmul(a.ravel().conj(), b.ravel())


def einsum(*operands: Any, dtype: Any = None, optimize: Any = False, **options: Any) -> ndarray:
    """Einstein's summation. It is logged as one product, however CuPy would split it."""
    if options:
        raise TypeError(f"CuPy's einsum takes no {', '.join(options)}.")
    if not operands:
        raise ValueError("einsum needs subscripts and at least one operand.")
    is_text = isinstance(operands[0], str)
    places = range(1, len(operands)) if is_text else range(0, len(operands) - 1, 2)
    args = [asarray(x) if i in places else x for i, x in enumerate(operands)]
    blanks = [blank(x) if isinstance(x, ndarray) else x for x in args]
    common = np.result_type(*(args[i].dtype for i in places)) if dtype is None else dtype
    function = functools.partial(np.einsum, dtype=common, casting="unsafe", optimize=True)
    report = np.einsum_path(*blanks, optimize="greedy")[1]
    flops = float(re.findall(r"Optimized FLOP count:\s*(\S+)", report)[0])
    return compute("cupy_einsum", kinds.MATMUL, function, args, details={"flops": flops})


def convolve(a: ndarray, v: ndarray, mode: Any = "full") -> ndarray:
    """The convolution of two arrays of one dimension. Long ones go through an FFT, as in CuPy."""
    a, v = on_device(a), on_device(v)
    if a.ndim > 1 or v.ndim > 1 or not (a.size and v.size):
        raise ValueError("convolve takes two arrays of one dimension, neither of them empty.")
    taps, longer = sorted((a.size, v.size))
    lengths = {"full": longer + taps - 1, "same": longer, "valid": longer - taps + 1}
    if mode not in lengths:
        raise ValueError(f"mode is {mode!r}. Give 'full', 'same' or 'valid'.")
    result = (lengths[mode],), np.result_type(a.dtype, v.dtype)
    if taps > _DIRECT_TAPS and result[1].kind in "fc":
        kind = kinds.FFT.launching(kernels=3)
        return compute("cupy_convolve", kind, _by_fft, (a, v, lengths[mode]), result=result)
    args, details = (a, v, mode), {"taps": taps, "flops": 2 * taps * lengths[mode]}
    return compute(
        "cupy_convolve", kinds.STENCIL, np.convolve, args, result=result, details=details
    )


def correlate(a: ndarray, v: ndarray, mode: str = "valid") -> ndarray:
    if on_device(a).ndim != 1 or on_device(v).ndim != 1:
        raise ValueError("correlate takes two arrays of one dimension.")
    if a.size < v.size:
        return correlate(v, a, mode)[::-1].conj().copy()
    return convolve(a, v[::-1].conj(), mode)


def _by_fft(a: np.ndarray, v: np.ndarray, length: int) -> np.ndarray:
    """The middle `length` items of the full convolution."""
    full, is_real = a.size + v.size - 1, not (np.iscomplexobj(a) or np.iscomplexobj(v))
    forward, back = (np.fft.rfft, np.fft.irfft) if is_real else (np.fft.fft, np.fft.ifft)
    size = 1 << full.bit_length()
    return back(forward(a, size) * forward(v, size), size)[(full - length) // 2 :][:length]


FUNCTIONS: dict[str, Callable[..., ndarray]] = {
    f.__name__: f for f in (matmul, dot, tensordot, inner, outer, vdot, einsum, convolve, correlate)
}
