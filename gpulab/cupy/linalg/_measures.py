"""Numbers that describe a vector or a matrix. Each is a 0-d device array, not a float."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from gpulab import cupy as cp
from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import adopted, allocate, ndarray
from gpulab.cupy._core.calls import on_device
from gpulab.cupy._libraries import run
from gpulab.cupy.linalg._factors import singular_values
from gpulab.cupy.linalg._solver import call, common_type, real_type, require_matrices

Order = float | Literal["fro", "nuc"] | None


def norm(
    x: ndarray, ord: Order = None, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> ndarray:
    """A vector or matrix norm, as in NumPy."""
    x = adopted(x)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if axis is None and (ord is None or (x.ndim, ord) in [(1, 2), (2, "f"), (2, "fro")]):
        # As in CuPy, this much happens to work on the host, if `x` is NumPy's.
        sizes = abs(x) if x.dtype.kind == "c" else x
        return cp.sqrt((sizes * sizes).sum(keepdims=keepdims))
    x = on_device(x)
    function = partial(np.linalg.norm, ord=ord, axis=axis, keepdims=keepdims)
    function(np.ones([min(side, 1) for side in x.shape]))  # So a dry run refuses the same.
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    result = allocate(tuple(shape), real_type(x.dtype))
    euclidean = ord in (None, "f", "fro") or (ord == 2 and len(axes) == 1)
    kind = kinds.REDUCTION.launching(kernels=1 if euclidean else 1 + len(axes))
    run("cupy_norm", kind, function, [x], [result], length=x.size / max(result.size, 1))
    return result


def slogdet(a: ndarray) -> tuple[ndarray, ...]:
    """The determinant's sign, and the logarithm of its size."""
    require_matrices(a)
    stack, dtype = a.shape[:-2], common_type(a)
    return call("getrf", np.linalg.slogdet, [a], (stack, dtype), (stack, real_type(dtype)))


def det(a: ndarray) -> ndarray:
    """The determinant."""
    sign, logarithm = slogdet(a)
    return cp.multiply(sign, cp.exp(logarithm))


def matrix_rank(M: ndarray, tol: float | None = None) -> ndarray:
    """How many singular values are above `tol`, which by default allows for rounding."""
    if M.ndim < 2:
        return cp.not_equal(M, 0).any().astype(int)
    values = singular_values(M)
    if tol is None:
        tol = values.max(axis=-1, keepdims=True) * (max(M.shape[-2:]) * np.finfo(values.dtype).eps)
    return cp.greater(values, tol).sum(axis=-1)


def cond(x: ndarray, p: Order = None) -> ndarray:
    """The condition number in the norm `p`."""
    x, by_svd = cp.asarray(x), p in (None, 2, -2)
    require_matrices(x, square=not by_svd)
    if not x.size:
        raise LinAlgError("An empty array has no condition number.")
    result = x.shape[:-2], real_type(common_type(x)) if by_svd else common_type(x)
    return call("gesvd" if by_svd else "inv", partial(np.linalg.cond, p=p), [x], result)[0]
