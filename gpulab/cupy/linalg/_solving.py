"""Linear systems, inverses and powers."""

import math
import operator

import numpy as np
from numpy.linalg import LinAlgError

from gpulab import cupy as cp
from gpulab.cupy._core.array import adopted, ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy.linalg._solver import call, common_type, real_type, require_matrices
from gpulab.errors import needing_device_array


def solve(a: ndarray, b: ndarray) -> ndarray:
    """The x with `a @ x = b`. Unlike NumPy's, it broadcasts only a `b` of one axis."""
    require_matrices(a)
    if not isinstance(adopted(b), ndarray):
        require_matrices(b)
    if b.shape != a.shape[-1:] and (b.ndim < 2 or b.shape[:-1] != a.shape[:-1]):
        raise ValueError(f"With a of (..., M, M), b is (M,) or (..., M, K): {a.shape}, {b.shape}.")
    if b.ndim == 1:
        return solve(a, cp.broadcast_to(b, a.shape[:-1])[..., None])[..., 0]
    return call("gesv", np.linalg.solve, [a, b], (b.shape, common_type(a, b)))[0]


def inv(a: ndarray) -> ndarray:
    """The inverse. A singular matrix gives NaN, unless `cupyx.errstate(linalg="raise")`."""
    require_matrices(a)
    return call("inv", np.linalg.inv, [a], (a.shape, common_type(a)))[0]


def pinv(a: ndarray, rcond: float | ndarray = 1e-15) -> ndarray:
    """The pseudoinverse. Singular values under `rcond` times the largest count as zero."""
    require_matrices(a, square=False)
    *stack, m, n = a.shape
    result = (*stack, n, m), common_type(a) if m and n else a.dtype
    if isinstance(rcond, ndarray):
        return call("gesvd", np.linalg.pinv, [a, cp.broadcast_to(rcond, stack)], result)[0]
    return call("gesvd", lambda matrix: np.linalg.pinv(matrix, rcond), [a], result)[0]


def lstsq(a: ndarray, b: ndarray, rcond: float | None = None) -> tuple[ndarray, ...]:
    """The least-squares solution, its squared residuals, the rank and the singular values."""
    require_matrices(a, square=False)
    if (
        not isinstance(adopted(b), ndarray)
        or a.ndim != 2
        or b.ndim > 2
        or a.shape[:1] != b.shape[:1]
    ):
        raise needing_device_array(
            LinAlgError("lstsq takes device arrays: a of (M, N), and b of (M,) or (M, K).")
        )
    (m, n), dtype = a.shape, common_type(a, b)
    count, real = math.prod(b.shape[1:]), real_type(dtype)
    cutoff = np.finfo(real).eps * max(m, n) if rcond is None else rcond

    def fit(matrix: np.ndarray, wanted: np.ndarray) -> tuple[object, ...]:
        x, residuals, rank, values = np.linalg.lstsq(matrix, wanted, cutoff)
        return x, np.resize(residuals, count), rank, values

    results = ((n, *b.shape[1:]), dtype), ((count,), real), ((), np.dtype("i4"))
    x, residuals, rank, values = call("gesvd", fit, [a, b], *results, ((min(m, n),), real))
    # The rank decides the residuals' shape, so the host waits for it.
    has_residuals = m > n and (virtual_gpu().dry_run or int(rank) == n)
    return x, residuals if has_residuals else residuals[:0], rank, values


def tensorsolve(a: ndarray, b: ndarray, axes: tuple[int, ...] | None = None) -> ndarray:
    """The x with `tensordot(a, x, x.ndim) = b`, once `axes` of `a` are moved to its end."""
    a = cp.moveaxis(a, axes, range(-len(axes), 0)) if axes else a
    shape = a.shape[b.ndim :]
    return solve(a.reshape(-1, math.prod(shape)), b.ravel()).reshape(shape)


def tensorinv(a: ndarray, ind: int = 2) -> ndarray:
    """The inverse with respect to `tensordot(inverse, a, ind)`."""
    require_matrices(a, square=False)
    if ind <= 0:
        raise ValueError(f"ind counts axes, so it cannot be {ind}.")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


def matrix_power(M: ndarray, n: int) -> ndarray:
    """`M` multiplied by itself, by repeated squaring."""
    require_matrices(M)
    if (n := operator.index(n)) == 0:
        return cp.broadcast_to(cp.eye(M.shape[-1], dtype=M.dtype), M.shape).copy()
    power = base = inv(M) if n < 0 else M
    for bit in f"{abs(n):b}"[1:]:
        power = cp.matmul(power, power)
        power = cp.matmul(power, base) if bit == "1" else power
    return power


def matmul(x1: ndarray, x2: ndarray, /) -> ndarray:
    return cp.matmul(x1, x2)


def matrix_transpose(a: ndarray) -> ndarray:
    if a.ndim < 2:
        raise ValueError(f"Expected a matrix, or a stack of them, but the shape is {a.shape}.")
    return a.swapaxes(-1, -2)


def cross(x1: ndarray, x2: ndarray, /, *, axis: int = -1) -> ndarray:
    """The cross product of vectors of three items."""
    if (x1.shape[axis], x2.shape[axis]) != (3, 3):
        raise ValueError(f"Both need three items along the axis: {x1.shape}, {x2.shape}.")
    return cp.cross(x1, x2, axis=axis)
