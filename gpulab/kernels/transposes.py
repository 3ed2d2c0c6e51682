"""Transposes. A block of `tile` x ROWS threads moves one square tile, ROWS rows at a time."""

import numpy as np

from gpulab import cuda
from gpulab.simt import Kernel

ROWS = 8
TILES = (8, 16, 32)


def plain_copy(tile: int) -> Kernel:
    """No transpose at all: the same bytes in the best order, as a ceiling for the others."""

    @cuda.jit
    def copy_tiles(x: np.ndarray, out: np.ndarray) -> None:
        column = cuda.blockIdx.x * tile + cuda.threadIdx.x
        for k in range(0, tile, ROWS):
            row = cuda.blockIdx.y * tile + cuda.threadIdx.y + k
            if row < x.shape[0] and column < x.shape[1]:
                out[row, column] = x[row, column]

    return copy_tiles


def direct(tile: int) -> Kernel:
    """A warp reads along a row and writes down a column, a sector for each lane."""

    @cuda.jit
    def transpose_direct(x: np.ndarray, out: np.ndarray) -> None:
        column = cuda.blockIdx.x * tile + cuda.threadIdx.x
        for k in range(0, tile, ROWS):
            row = cuda.blockIdx.y * tile + cuda.threadIdx.y + k
            if row < x.shape[0] and column < x.shape[1]:
                out[column, row] = x[row, column]

    return transpose_direct


def tiled(tile: int, padding: int, barrier: bool = True) -> Kernel:
    """The tile turns in shared memory, so that global memory is read and written along rows.

    A column of a 32-wide tile lies in one bank. One word of padding a row spreads it over all.
    Without the `barrier`, the kernel has a race.
    """
    width = tile + padding

    @cuda.jit
    def transpose_tiled(x: np.ndarray, out: np.ndarray) -> None:
        staged = cuda.shared.array((tile, width), np.float32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        left, top = cuda.blockIdx.x * tile, cuda.blockIdx.y * tile
        for k in range(0, tile, ROWS):
            if top + ty + k < x.shape[0] and left + tx < x.shape[1]:
                staged[ty + k, tx] = x[top + ty + k, left + tx]
        if barrier:
            cuda.syncthreads()  # each thread now reads what others wrote
        for k in range(0, tile, ROWS):
            if left + ty + k < out.shape[0] and top + tx < out.shape[1]:
                out[left + ty + k, top + tx] = staged[tx, ty + k]

    return transpose_tiled


LADDER = {
    "copy": {tile: plain_copy(tile) for tile in TILES},
    "direct": {tile: direct(tile) for tile in TILES},
    "tiled": {tile: tiled(tile, padding=0) for tile in TILES},
    "padded": {tile: tiled(tile, padding=1) for tile in TILES},
}
