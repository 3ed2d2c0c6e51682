"""The running total of each section of an array: the first step of a long scan."""

import numpy as np
from numba import int32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

SECTION = 512


@cuda.jit
def scan_hillis_steele(x, out):
    totals = cuda.shared.array(SECTION, int32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    totals[t] = x[i]
    step = 1
    while step < SECTION:
        cuda.syncthreads()
        left = totals[t - step] if t >= step else 0
        cuda.syncthreads()
        totals[t] += left
        step *= 2
    out[i] = totals[t]


@cuda.jit
def scan_brent_kung(x, out):
    totals = cuda.shared.array(SECTION, int32)
    t, half = cuda.threadIdx.x, cuda.blockDim.x
    i = cuda.blockIdx.x * SECTION + t
    totals[t] = x[i]
    totals[t + half] = x[i + half]
    step = 1
    while step <= half:
        cuda.syncthreads()
        k = (t + 1) * 2 * step - 1
        if k < SECTION:
            totals[k] += totals[k - step]
        step *= 2
    step = SECTION // 4
    while step > 0:
        cuda.syncthreads()
        k = (t + 1) * 2 * step - 1
        if k + step < SECTION:
            totals[k + step] += totals[k]
        step //= 2
    cuda.syncthreads()
    out[i] = totals[t]
    out[i + half] = totals[t + half]


SCAN = Job(
    "scan",
    lambda rng, size: (rng.integers(0, 100, size, np.int32), np.zeros(size, np.int32)),
    lambda x, _: x.reshape(-1, SECTION).cumsum(axis=1).ravel(),
    size=2**24,
    small_size=1024,
)
CASES = [
    Case("scan_hillis_steele", SCAN, scan_hillis_steele, per_item(SECTION)),
    Case("scan_brent_kung", SCAN, scan_brent_kung, per_item(SECTION // 2, 2)),
]
