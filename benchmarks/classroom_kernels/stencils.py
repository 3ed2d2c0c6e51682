"""A Jacobi step, and the convolution of an image with a 7 x 7 filter."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell
from gpulab import cuda

TILE = 16
WIDTH = 7
HALO_TILE = TILE + WIDTH - 1
FILTER = np.linspace(0, 1, WIDTH * WIDTH, dtype=np.float32).reshape(WIDTH, WIDTH)


@cuda.jit
def jacobi_along_rows(u, out):
    j, i = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = float32(0.25) * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cuda.jit
def jacobi_down_columns(u, out):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = float32(0.25) * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cuda.jit
def convolve_global(image, weights, out):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        total = float32(0)
        for dy in range(weights.shape[0]):
            for dx in range(weights.shape[1]):
                total += weights[dy, dx] * image[y + dy, x + dx]
        out[y, x] = total


@cuda.jit
def convolve_tiled(image, _weights, out):
    """The image goes through shared memory, and the filter is in constant memory."""
    weights = cuda.const.array_like(FILTER)
    tile = cuda.shared.array((HALO_TILE, HALO_TILE), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    for row in range(ty, HALO_TILE, TILE):
        for column in range(tx, HALO_TILE, TILE):
            tile[row, column] = image[top + row, left + column]
    cuda.syncthreads()
    total = float32(0)
    for dy in range(WIDTH):
        for dx in range(WIDTH):
            total += weights[dy, dx] * tile[ty + dy, tx + dx]
    out[top + ty, left + tx] = total


def plate(rng: np.random.Generator, side: int) -> tuple:
    return rng.random((side, side), np.float32), np.zeros((side, side), np.float32)


def relaxed(u: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.pad((u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4, 1)


def padded_image(rng: np.random.Generator, side: int) -> tuple:
    image = rng.random((side + WIDTH - 1,) * 2, np.float32)
    return image, FILTER.copy(), np.zeros((side, side), np.float32)


def convolved(image: np.ndarray, weights: np.ndarray, out: np.ndarray) -> np.ndarray:
    side = len(out)
    return sum(w * image[y : y + side, x : x + side] for (y, x), w in np.ndenumerate(weights))


JACOBI = Job("jacobi", plate, relaxed, 4096, 40, tolerance=1e-5)
CONVOLVE = Job("convolve", padded_image, convolved, 2048, 32, tolerance=1e-5)
CASES = [
    Case("jacobi_along_rows", JACOBI, jacobi_along_rows, per_cell(32, 8)),
    Case("jacobi_down_columns", JACOBI, jacobi_down_columns, per_cell(32, 8)),
    Case("convolve_global", CONVOLVE, convolve_global, per_cell(TILE, TILE)),
    Case("convolve_tiled", CONVOLVE, convolve_tiled, per_cell(TILE, TILE)),
]
