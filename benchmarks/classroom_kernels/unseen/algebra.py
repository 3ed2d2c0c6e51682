"""A dense layer of a neural network, and a sparse product in the ELL and COO formats."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

TILE, HALF = 32, 16
PADDED = TILE + 1
LONGEST_ROW = 12
BANDWIDTH = 5000


@cuda.jit
def layer_thread_an_output(inputs, weights, bias, out):
    """Computes relu(inputs @ weights.T + bias)."""
    sample, unit = cuda.grid(2)
    if sample < out.shape[0] and unit < out.shape[1]:
        total = bias[unit]
        for k in range(inputs.shape[1]):
            total += inputs[sample, k] * weights[unit, k]
        out[sample, unit] = max(total, 0)


@cuda.jit(device=True)
def load_tile(tile, matrix, top, left):
    for i in range(cuda.threadIdx.y, TILE, HALF):
        for j in range(cuda.threadIdx.x, TILE, HALF):
            if top + i < matrix.shape[0] and left + j < matrix.shape[1]:
                tile[i, j] = matrix[top + i, left + j]
            else:
                tile[i, j] = 0


@cuda.jit(device=True)
def activate(out, bias, sample, unit, total):
    if sample < out.shape[0] and unit < out.shape[1]:
        out[sample, unit] = max(total + bias[unit], 0)


@cuda.jit
def layer_register_tiles(inputs, weights, bias, out):
    """A block computes a tile, and each of its threads four of the outputs."""
    a = cuda.shared.array((TILE, TILE), float32)
    b = cuda.shared.array((TILE, PADDED), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    sample, unit = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    c00 = c01 = c10 = c11 = float32(0)
    for start in range(0, inputs.shape[1], TILE):
        load_tile(a, inputs, sample, start)
        load_tile(b, weights, unit, start)
        cuda.syncthreads()
        for k in range(TILE):
            a0, a1 = a[ty, k], a[ty + HALF, k]
            b0, b1 = b[tx, k], b[tx + HALF, k]
            c00 += a0 * b0
            c01 += a0 * b1
            c10 += a1 * b0
            c11 += a1 * b1
        cuda.syncthreads()
    activate(out, bias, sample + ty, unit + tx, c00)
    activate(out, bias, sample + ty, unit + tx + HALF, c01)
    activate(out, bias, sample + ty + HALF, unit + tx, c10)
    activate(out, bias, sample + ty + HALF, unit + tx + HALF, c11)


@cuda.jit
def sparse_ell(ell_columns, ell_values, rows, columns, values, x, y):
    """Slot k of every row is stored together. A column of -1 marks padding."""
    row = cuda.grid(1)
    if row < y.size:
        total = 0.0
        for k in range(ell_columns.shape[0]):
            column = ell_columns[k, row]
            if column < 0:
                break
            total += ell_values[k, row] * x[column]
        y[row] = total


@cuda.jit
def sparse_coo(ell_columns, ell_values, rows, columns, values, x, y):
    i = cuda.grid(1)
    if i < values.size:
        cuda.atomic.add(y, rows[i], values[i] * x[columns[i]])


def batch_and_layer(rng: np.random.Generator, samples: int) -> tuple:
    features, units = samples * 2 // 5, samples // 2
    inputs = rng.random((samples, features), np.float32)
    weights = rng.standard_normal((units, features), np.float32)
    bias = rng.standard_normal(units, np.float32)
    return inputs, weights, bias, np.zeros((samples, units), np.float32)


def banded_matrix(rng: np.random.Generator, size: int) -> tuple:
    """One matrix in both formats, then the two vectors. The COO entries are in row order."""
    shape = (LONGEST_ROW, size)
    offsets = rng.integers(-BANDWIDTH, BANDWIDTH, shape, np.int32)
    ell_columns = (np.arange(size, dtype=np.int32) + offsets) % size
    ell_values = rng.random(shape)
    lengths = rng.integers(3, LONGEST_ROW + 1, size)
    used = np.arange(LONGEST_ROW) < lengths[:, None]
    ell_columns[~used.T] = -1
    rows = np.repeat(np.arange(size, dtype=np.int32), lengths)
    coo = rows, ell_columns.T[used], ell_values.T[used]
    return ell_columns, ell_values, *coo, rng.random(size), np.zeros(size)


def sparse_product(*arguments: np.ndarray) -> np.ndarray:
    *_, rows, columns, values, x, y = arguments
    return np.bincount(rows, values * x[columns], y.size)


LAYER = Job(
    "layer",
    batch_and_layer,
    lambda inputs, weights, bias, _: np.maximum(inputs @ weights.T + bias, 0),
    size=1500,
    small_size=85,
    tolerance=1e-4,
)
SPARSE = Job(
    "sparse_formats",
    banded_matrix,
    sparse_product,
    size=400_000,
    small_size=300,
    tolerance=1e-12,
    restore=(6,),
)
CASES = [
    Case(
        "layer_thread_an_output",
        LAYER,
        layer_thread_an_output,
        lambda samples: ((-(-samples // 32), -(-(samples // 2) // 32)), (32, 32)),
    ),
    Case(
        "layer_register_tiles",
        LAYER,
        layer_register_tiles,
        lambda samples: ((-(-(samples // 2) // TILE), -(-samples // TILE)), (HALF, HALF)),
    ),
    Case("sparse_ell", SPARSE, sparse_ell, per_item(128)),
    Case("sparse_coo", SPARSE, sparse_coo, lambda size: per_item(512)(size * LONGEST_ROW)),
]
