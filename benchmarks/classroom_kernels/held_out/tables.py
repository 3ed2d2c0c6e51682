"""Keeping the values above a threshold, and the sum of squares of each column."""

import numpy as np
from numba import float32, int32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

THRESHOLD = 0.7
BAND = 64


@cuda.jit
def compact_global(values, kept, count):
    i = cuda.grid(1)
    if i < values.size and values[i] > THRESHOLD:
        kept[cuda.atomic.add(count, 0, 1)] = values[i]


@cuda.jit
def compact_by_block(values, kept, count):
    """A block counts its own values, then reserves room for them all at once."""
    found = cuda.shared.array(1, int32)
    start = cuda.shared.array(1, int32)
    i = cuda.grid(1)
    if cuda.threadIdx.x == 0:
        found[0] = 0
    cuda.syncthreads()
    place = -1
    if i < values.size and values[i] > THRESHOLD:
        place = cuda.atomic.add(found, 0, 1)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        start[0] = cuda.atomic.add(count, 0, found[0])
    cuda.syncthreads()
    if place >= 0:
        kept[start[0] + place] = values[i]


@cuda.jit
def squares_whole_column(table, out):
    column = cuda.grid(1)
    if column < out.size:
        for row in range(table.shape[0]):
            out[column] += table[row, column] * table[row, column]


@cuda.jit
def squares_in_bands(table, out):
    column, band = cuda.grid(2)
    if column < out.size:
        total = float32(0)
        for row in range(band * BAND, min((band + 1) * BAND, table.shape[0])):
            total += table[row, column] * table[row, column]
        cuda.atomic.add(out, column, total)


def readings(rng: np.random.Generator, size: int) -> tuple:
    return rng.random(size), np.zeros(size), np.zeros(1, np.int32)


COMPACT = Job(
    "compact",
    readings,
    lambda values, *_: np.array([np.count_nonzero(values > THRESHOLD)]),
    size=10_000_000,
    small_size=1000,
    restore=(2,),
)
SQUARES = Job(
    "squares",
    lambda rng, side: (rng.random((side, side), np.float32), np.zeros(side, np.float32)),
    lambda table, _: np.square(table).sum(0, np.float64),
    size=5000,
    small_size=100,
    tolerance=1e-4,
    restore=(1,),
)
CASES = [
    Case("compact_global", COMPACT, compact_global, per_item()),
    Case("compact_by_block", COMPACT, compact_by_block, per_item()),
    Case("squares_whole_column", SQUARES, squares_whole_column, per_item(128)),
    Case(
        "squares_in_bands",
        SQUARES,
        squares_in_bands,
        lambda side: ((-(-side // 128), -(-side // BAND)), (128, 1)),
    ),
]
