"""A histogram of bytes, in global memory or private to each block."""

import numpy as np
from numba import int32

from benchmarks.classroom_kernels.case import Case, Job, at_most, per_item
from gpulab import cuda

BINS = 256


@cuda.jit
def histogram_global(x, counts):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(counts, x[i], 1)


@cuda.jit
def histogram_shared(x, counts):
    private = cuda.shared.array(BINS, int32)
    t = cuda.threadIdx.x
    private[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        cuda.atomic.add(private, x[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, t, private[t])


HISTOGRAM = Job(
    "histogram",
    lambda rng, size: (rng.integers(0, BINS, size, np.uint8), np.zeros(BINS, np.int32)),
    lambda x, _: np.bincount(x, minlength=BINS),
    size=2**24,
    small_size=1000,
    restore=(1,),
)
CASES = [
    Case("histogram_global", HISTOGRAM, histogram_global, per_item()),
    Case("histogram_shared", HISTOGRAM, histogram_shared, at_most(1024, BINS)),
]
