"""SAXPY, y = a * x + y: one idea a rung. The rungs with wide loads are in saxpy.cu."""

import numpy as np

from gpulab import cuda
from gpulab.simt import Kernel


@cuda.jit
def one_item(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def padded(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    """No bounds check: the arrays must be padded to a whole number of blocks."""
    i = cuda.grid(1)
    y[i] = a * x[i] + y[i]


@cuda.jit
def separate_output(a: np.float32, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        out[i] = a * x[i] + y[i]


@cuda.jit
def grid_stride(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    """Right for any grid, so the grid can be sized to the GPU and not to the data."""
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = a * x[i] + y[i]


def neighbours(per_thread: int) -> Kernel:
    """A thread's items lie side by side, so on each turn a warp's lie apart."""

    @cuda.jit
    def saxpy_neighbours(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
        first = cuda.grid(1) * per_thread
        for k in range(per_thread):
            i = first + k
            if i < x.size:
                y[i] = a * x[i] + y[i]

    return saxpy_neighbours


def strided(per_thread: int) -> Kernel:
    """A thread's items lie a block's width apart, so on each turn a warp's lie side by side."""

    @cuda.jit
    def saxpy_strided(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
        first = cuda.blockIdx.x * cuda.blockDim.x * per_thread + cuda.threadIdx.x
        for k in range(per_thread):
            i = first + k * cuda.blockDim.x
            if i < x.size:
                y[i] = a * x[i] + y[i]

    return saxpy_strided


@cuda.jit
def loads_first(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    """Four strided items, all loaded before any is stored, so the loads are in flight together.

    The compiler cannot do this for us: for all it knows, x and y overlap.
    """
    step = cuda.blockDim.x
    first = cuda.blockIdx.x * step * 4 + cuda.threadIdx.x
    if first + 3 * step >= x.size:  # the ragged end
        for i in range(first, x.size, step):
            y[i] = a * x[i] + y[i]
        return
    results = cuda.local.array(4, np.float32)
    for k in range(4):
        results[k] = a * x[first + k * step] + y[first + k * step]
    for k in range(4):
        y[first + k * step] = results[k]


NEIGHBOURS = {count: neighbours(count) for count in (2, 4, 8)}
STRIDED = {count: strided(count) for count in (2, 4, 8)}
