"""Each block sorts its own section of an array in shared memory."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

SECTION = 256


@cuda.jit
def sort_odd_even(x, out):
    keys = cuda.shared.array(SECTION, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    keys[t] = x[i]
    cuda.syncthreads()
    for phase in range(SECTION):
        if t % 2 == phase % 2 and t + 1 < SECTION and keys[t] > keys[t + 1]:
            keys[t], keys[t + 1] = keys[t + 1], keys[t]
        cuda.syncthreads()
    out[i] = keys[t]


@cuda.jit
def sort_bitonic(x, out):
    keys = cuda.shared.array(SECTION, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    keys[t] = x[i]
    cuda.syncthreads()
    length = 2
    while length <= SECTION:
        step = length // 2
        while step > 0:
            partner = t ^ step
            if partner > t:
                mine, theirs = keys[t], keys[partner]
                if (mine > theirs) == (t & length == 0):
                    keys[t], keys[partner] = theirs, mine
            cuda.syncthreads()
            step //= 2
        length *= 2
    out[i] = keys[t]


SORT = Job(
    "sort",
    lambda rng, size: (rng.random(size, np.float32), np.zeros(size, np.float32)),
    lambda x, _: np.sort(x.reshape(-1, SECTION)).ravel(),
    size=2**22,
    small_size=512,
)
CASES = [
    Case("sort_odd_even", SORT, sort_odd_even, per_item(SECTION)),
    Case("sort_bitonic", SORT, sort_bitonic, per_item(SECTION)),
]
