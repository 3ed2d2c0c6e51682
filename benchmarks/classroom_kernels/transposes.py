"""A matrix transposed directly, and through a shared tile with and without padding."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell
from gpulab import cuda

TILE = 32
ROWS = 8


@cuda.jit
def transpose_naive(a, out):
    x, y = cuda.grid(2)
    if y < a.shape[0] and x < a.shape[1]:
        out[x, y] = a[y, x]


def through_tile(name: str, width: int) -> Case:
    @cuda.jit
    def transpose_tiled(a, out):
        tile = cuda.shared.array((TILE, width), float32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
        for j in range(0, TILE, ROWS):
            tile[ty + j, tx] = a[top + ty + j, left + tx]
        cuda.syncthreads()
        for j in range(0, TILE, ROWS):
            out[left + ty + j, top + tx] = tile[tx, ty + j]

    return Case(name, TRANSPOSE, transpose_tiled, lambda side: ((side // TILE,) * 2, (TILE, ROWS)))


TRANSPOSE = Job(
    "transpose",
    lambda rng, side: (rng.random((side, side), np.float32), np.zeros((side, side), np.float32)),
    lambda a, _: a.T,
    size=4096,
    small_size=64,
)
CASES = [
    Case("transpose_naive", TRANSPOSE, transpose_naive, per_cell(TILE, ROWS)),
    through_tile("transpose_tiled", TILE),
    through_tile("transpose_padded", TILE + 1),
]
