"""Counting in shared memory, recursion on the stack, and sweeps of constant memory."""

import numpy as np
from numba import float32, int32

from benchmarks.classroom_kernels.case import Case, Job, at_most, per_item
from gpulab import cuda

GRADES, ROWS = 5, 8
LEVELS = np.random.default_rng(1).random(3000, np.float32)


@cuda.jit
def grades_add_one(marks, counts):
    mine = cuda.shared.array(GRADES, int32)
    t = cuda.threadIdx.x
    if t < GRADES:
        mine[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), marks.size, cuda.gridsize(1)):
        cuda.atomic.add(mine, marks[i], 1)
    cuda.syncthreads()
    if t < GRADES:
        cuda.atomic.add(counts, t, mine[t])


@cuda.jit
def grades_count_down(marks, counts):
    mine = cuda.shared.array(GRADES, int32)
    t = cuda.threadIdx.x
    if t < GRADES:
        mine[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), marks.size, cuda.gridsize(1)):
        cuda.atomic.sub(mine, marks[i], 1)
    cuda.syncthreads()
    if t < GRADES:
        cuda.atomic.sub(counts, t, mine[t])


@cuda.jit(device=True)
def sum_halves(x, column, low, high):
    if high - low == 1:
        return x[low, column]
    middle = (low + high) // 2
    return sum_halves(x, column, low, middle) + sum_halves(x, column, middle, high)


@cuda.jit(device=True)
def sum_first(x, column, count):
    if count == 1:
        return x[0, column]
    return sum_first(x, column, count - 1) + x[count - 1, column]


@cuda.jit
def columns_by_halves(x, low, out):
    i = cuda.grid(1)
    out[i] = sum_halves(x, i, low, x.shape[0])


@cuda.jit
def columns_one_by_one(x, low, out):
    i = cuda.grid(1)
    out[i] = sum_first(x, i, x.shape[0] - low)


@cuda.jit
def levels_below_for(x, out):
    levels = cuda.const.array_like(LEVELS)
    i = cuda.grid(1)
    value, total = x[i], float32(0)
    for k in range(levels.size):
        if levels[k] < value:
            total += levels[k]
    out[i] = total


@cuda.jit
def levels_below_while(x, out):
    levels = cuda.const.array_like(LEVELS)
    i = cuda.grid(1)
    value, total, k = x[i], float32(0), 0
    while k < levels.size:
        if levels[k] < value:
            total += levels[k]
        k += 1
    out[i] = total


def marks(rng: np.random.Generator, size: int) -> tuple:
    drawn = rng.choice(GRADES, size, p=[0.02, 0.08, 0.8, 0.08, 0.02])
    return drawn.astype(np.uint8), np.zeros(GRADES, np.int32)


def columns(rng: np.random.Generator, size: int) -> tuple:
    return rng.random((ROWS, size)), 0, np.zeros(size)


def values(rng: np.random.Generator, size: int) -> tuple:
    return rng.random(size, np.float32), np.zeros(size, np.float32)


def sums_below(x: np.ndarray, _: np.ndarray) -> np.ndarray:
    ordered = np.sort(LEVELS)
    return np.cumsum([0, *ordered], dtype=float)[np.searchsorted(ordered, x)]


COUNT = Job("grades", marks, lambda x, _: np.bincount(x, minlength=GRADES), 1 << 24, 2048)
COLUMNS = Job("columns", columns, lambda x, *_: x.sum(axis=0), 1 << 20, 256, tolerance=1e-12)
BELOW = Job("levels below", values, sums_below, 1 << 19, 256, tolerance=1e-4)
CASES = [
    Case("grades_add_one", COUNT, grades_add_one, at_most(1024)),
    Case("grades_count_down", COUNT, grades_count_down, at_most(1024)),
    Case("columns_by_halves", COLUMNS, columns_by_halves, per_item()),
    Case("columns_one_by_one", COLUMNS, columns_one_by_one, per_item()),
    Case("levels_below_for", BELOW, levels_below_for, per_item()),
    Case("levels_below_while", BELOW, levels_below_while, per_item()),
]
