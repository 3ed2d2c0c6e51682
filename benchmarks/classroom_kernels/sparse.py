"""A sparse matrix in CSR form times a vector."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda


@cuda.jit
def spmv_thread_a_row(starts, columns, values, x, y):
    row = cuda.grid(1)
    if row < y.size:
        total = float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@cuda.jit
def spmv_warp_a_row(starts, columns, values, x, y):
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    if row < y.size:
        total = float32(0)
        for k in range(starts[row] + lane, starts[row + 1], 32):
            total += values[k] * x[columns[k]]
        for offset in (16, 8, 4, 2, 1):
            total += cuda.shfl_down_sync(0xFFFFFFFF, total, offset)
        if lane == 0:
            y[row] = total


def random_matrix(rng: np.random.Generator, rows: int) -> tuple:
    starts = np.zeros(rows + 1, np.int32)
    starts[1:] = rng.integers(16, 113, rows).cumsum()
    columns = rng.integers(0, rows, starts[-1], np.int32)
    values = rng.random(starts[-1], np.float32)
    return starts, columns, values, rng.random(rows, np.float32), np.zeros(rows, np.float32)


SPMV = Job(
    "spmv",
    random_matrix,
    lambda starts, columns, values, x, _: np.add.reduceat(values * x[columns], starts[:-1]),
    size=2**18,
    small_size=50,
    tolerance=1e-5,
)
CASES = [
    Case("spmv_thread_a_row", SPMV, spmv_thread_a_row, per_item()),
    Case("spmv_warp_a_row", SPMV, spmv_warp_a_row, lambda rows: (-(-rows // 8), 256)),
]
