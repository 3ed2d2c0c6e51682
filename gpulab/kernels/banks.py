"""Shared memory read at a stride. It has 32 banks, and word w lies in bank w % 32."""

import numpy as np

from gpulab import cuda

READS = 1024
STARTS = 2048  # room for 32 lanes at a stride of 64
WORDS = STARTS + READS


@cuda.jit
def read_at_stride(values: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Each thread adds up READS words. On every turn, a warp's lanes are `stride` words apart."""
    words = cuda.shared.array(WORDS, np.float32)
    for k in range(cuda.threadIdx.x, WORDS, cuda.blockDim.x):
        words[k] = values[k]
    cuda.syncthreads()
    first = (cuda.threadIdx.x % 32 * stride) & (STARTS - 1)
    total, k = np.float32(0), 0
    while k < READS:  # Numba's `range` costs more than a read here, and would hide small conflicts
        total += words[first + k]
        k += 1
    i = cuda.grid(1)
    if i < out.size:
        out[i] = total
