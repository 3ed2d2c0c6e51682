"""The product of two square matrices."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell
from gpulab import cuda

TILE = 16


@cuda.jit
def matmul_naive(a, b, c):
    """As most tutorials have it: x picks the row, and the sum is a float64."""
    row, column = cuda.grid(2)
    if row < c.shape[0] and column < c.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        c[row, column] = total


@cuda.jit
def matmul_coalesced(a, b, c):
    column, row = cuda.grid(2)
    if row < c.shape[0] and column < c.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        c[row, column] = total


@cuda.jit
def matmul_tiled(a, b, c):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for tile in range(a.shape[1] // TILE):
        a_tile[ty, tx] = a[row, tile * TILE + tx]
        b_tile[ty, tx] = b[tile * TILE + ty, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[ty, k] * b_tile[k, tx]
        cuda.syncthreads()
    c[row, column] = total


def matrices(rng: np.random.Generator, side: int) -> tuple:
    a, b = rng.random((2, side, side), np.float32)
    return a, b, np.zeros_like(a)


MATMUL = Job("matmul", matrices, lambda a, b, _: a @ b, 1024, 32, tolerance=1e-4)
CASES = [
    Case("matmul_naive", MATMUL, matmul_naive, per_cell(16, 16)),
    Case("matmul_coalesced", MATMUL, matmul_coalesced, per_cell(16, 16)),
    Case("matmul_tiled", MATMUL, matmul_tiled, per_cell(TILE, TILE)),
]
