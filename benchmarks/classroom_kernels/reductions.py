"""The sum of an array, from one atomic a thread to warp shuffles."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, at_most, per_item
from gpulab import cuda

THREADS = 256


@cuda.jit
def sum_atomic(x, total):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(total, 0, x[i])


@cuda.jit
def sum_interleaved(x, total):
    partial = cuda.shared.array(THREADS, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    partial[t] = x[i] if i < x.size else float32(0)
    cuda.syncthreads()
    step = 1
    while step < cuda.blockDim.x:
        if t % (2 * step) == 0:
            partial[t] += partial[t + step]
        cuda.syncthreads()
        step *= 2
    if t == 0:
        cuda.atomic.add(total, 0, partial[0])


@cuda.jit
def sum_sequential(x, total):
    partial = cuda.shared.array(THREADS, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    partial[t] = x[i] if i < x.size else float32(0)
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step > 0:
        if t < step:
            partial[t] += partial[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        cuda.atomic.add(total, 0, partial[0])


@cuda.jit
def sum_shuffle(x, total):
    value = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        value += x[i]
    offset = 16
    while offset > 0:
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, offset)
        offset //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, value)


def zeros_and_ones(rng: np.random.Generator, size: int) -> tuple:
    """Up to 2**24 of these have an exact float32 sum, in any order."""
    return rng.integers(0, 2, size, np.uint8).astype(np.float32), np.zeros(1, np.float32)


SUM = Job("sum", zeros_and_ones, lambda x, _: x.sum(keepdims=True), 2**24, 1000, restore=(1,))
CASES = [
    Case("sum_atomic", SUM, sum_atomic, per_item()),
    Case("sum_interleaved", SUM, sum_interleaved, per_item(THREADS)),
    Case("sum_sequential", SUM, sum_sequential, per_item(THREADS)),
    Case("sum_shuffle", SUM, sum_shuffle, at_most(1024)),
]
