"""One table that every thread reads, in the memory spaces that Numba offers.

These do what their namesakes in tables.cu do, which also has `__ldg` and textures. A block visits
VISITS tiles of the table, and each of its threads adds up READS items of each, starting at
first[i] and moving on by step[i]. The table's length is a power of two, and at least TILE.
"""

import numpy as np

from gpulab import cuda
from gpulab.simt import Kernel

VISITS, READS, TILE = 8, 256, 1024


@cuda.jit
def read_global(table: np.ndarray, first: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
    i = cuda.grid(1)
    position, stride, total = first[i], step[i], np.float32(0)
    for visit in range(VISITS):
        start = (cuda.blockIdx.x * VISITS + visit) * TILE % table.size
        for _ in range(READS):
            position += stride
            total += table[start + position % TILE]
    out[i] = total


def read_constant(values: np.ndarray) -> Kernel:
    """Numba builds a constant array into the kernel, so each table needs a kernel of its own."""

    @cuda.jit
    def read_constant_table(first: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
        table = cuda.const.array_like(values)
        i = cuda.grid(1)
        position, stride, total = first[i], step[i], np.float32(0)
        for visit in range(VISITS):
            start = (cuda.blockIdx.x * VISITS + visit) * TILE % table.size
            for _ in range(READS):
                position += stride
                total += table[start + position % TILE]
        out[i] = total

    return read_constant_table


@cuda.jit
def read_shared(table: np.ndarray, first: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
    staged = cuda.shared.array(TILE, np.float32)
    i = cuda.grid(1)
    position, stride, total = first[i], step[i], np.float32(0)
    for visit in range(VISITS):
        start = (cuda.blockIdx.x * VISITS + visit) * TILE % table.size
        for k in range(cuda.threadIdx.x, TILE, cuda.blockDim.x):
            staged[k] = table[start + k]
        cuda.syncthreads()  # the tile is whole
        for _ in range(READS):
            position += stride
            total += staged[position % TILE]
        cuda.syncthreads()  # nobody is still reading it
    out[i] = total
