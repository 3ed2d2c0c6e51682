"""SAXPY, with the items dealt to threads in several ways."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, at_most, per_item
from gpulab import cuda

ITEMS = 4


@cuda.jit
def saxpy_grid_stride(a, x, y):
    for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
        y[i] = a * x[i] + y[i]


@cuda.jit
def saxpy_one_item(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def saxpy_neighbours(a, x, y):
    first = ITEMS * cuda.grid(1)
    for i in range(first, min(first + ITEMS, y.size)):
        y[i] = a * x[i] + y[i]


@cuda.jit
def saxpy_loads_first(a, x, y):
    xs, ys = cuda.local.array(ITEMS, float32), cuda.local.array(ITEMS, float32)
    first, stride = cuda.grid(1), cuda.gridsize(1)
    for k in range(ITEMS):
        xs[k] = x[first + k * stride]
        ys[k] = y[first + k * stride]
    for k in range(ITEMS):
        y[first + k * stride] = a * xs[k] + ys[k]


SAXPY = Job(
    "saxpy",
    lambda rng, size: (np.float32(2), *rng.random((2, size), np.float32)),
    lambda a, x, y: a * x + y,
    size=2**25,
    small_size=8192,
    tolerance=1e-6,
)
CASES = [
    Case("saxpy_one_item", SAXPY, saxpy_one_item, per_item()),
    Case("saxpy_neighbours", SAXPY, saxpy_neighbours, per_item(256, ITEMS)),
    Case("saxpy_strided", SAXPY, saxpy_grid_stride, per_item(256, ITEMS)),
    Case("saxpy_loads_first", SAXPY, saxpy_loads_first, per_item(256, ITEMS)),
    Case("saxpy_few_blocks", SAXPY, saxpy_grid_stride, at_most(16)),
    Case("saxpy_low_occupancy", SAXPY, saxpy_grid_stride, at_most(8192, 16)),
]
