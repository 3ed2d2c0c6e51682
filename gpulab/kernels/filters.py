"""A small filter, out[i] = sum of weights[k] * x[i + k]. filters.cu has every memory space."""

import numpy as np

from gpulab import cuda
from gpulab.simt import Kernel


@cuda.jit
def filter_global(x: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < out.size:
        total = np.float32(0)
        for k in range(weights.size):
            total += weights[k] * x[i + k]
        out[i] = total


def filter_constant_and_shared(values: np.ndarray, block_size: int) -> Kernel:
    """The weights are constant, and the block's part of x is shared."""
    taps = values.size
    window_items = block_size + taps - 1

    @cuda.jit
    def filter_window(x: np.ndarray, out: np.ndarray) -> None:
        weights = cuda.const.array_like(values)
        window = cuda.shared.array(window_items, np.float32)
        start = cuda.blockIdx.x * block_size
        for k in range(cuda.threadIdx.x, min(window_items, x.size - start), block_size):
            window[k] = x[start + k]
        cuda.syncthreads()  # the window is whole
        i = start + cuda.threadIdx.x
        if i < out.size:
            total = np.float32(0)
            for k in range(taps):
                total += weights[k] * window[cuda.threadIdx.x + k]
            out[i] = total

    return filter_window
