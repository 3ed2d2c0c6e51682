"""The total of each group of sorted rows, and the living neighbours of cells in Life."""

import numpy as np
from numba import float32, int32

from benchmarks.classroom_kernels.case import Case, Job, per_cell, per_item
from gpulab import cuda

GROUP_ROWS = 200
TILE = 16
HALO_TILE = TILE + 2


@cuda.jit
def group_sum_atomic(groups, values, totals):
    i = cuda.grid(1)
    if i < values.size:
        cuda.atomic.add(totals, groups[i], values[i])


@cuda.jit
def group_sum_runs(groups, values, totals):
    """A thread takes 16 rows, and adds to the totals only when the group changes."""
    first = 16 * cuda.grid(1)
    if first < values.size:
        group, total = groups[first], float32(0)
        for i in range(first, min(first + 16, values.size)):
            if groups[i] != group:
                cuda.atomic.add(totals, group, total)
                group, total = groups[i], float32(0)
            total += values[i]
        cuda.atomic.add(totals, group, total)


@cuda.jit
def life_global(cells, out):
    x, y = cuda.grid(2)
    height, width = cells.shape
    living = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if dy != 0 or dx != 0:
                living += cells[(y + dy) % height, (x + dx) % width]
    out[y, x] = living == 3 or (living == 2 and cells[y, x] == 1)


@cuda.jit
def life_tiled(cells, out):
    tile = cuda.shared.array((HALO_TILE, HALO_TILE), int32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    height, width = cells.shape
    for k in range(ty * TILE + tx, HALO_TILE * HALO_TILE, TILE * TILE):
        row, column = k // HALO_TILE, k % HALO_TILE
        tile[row, column] = cells[(top + row - 1) % height, (left + column - 1) % width]
    cuda.syncthreads()
    alive = tile[ty + 1, tx + 1]
    living = -alive
    for dy in range(3):
        for dx in range(3):
            living += tile[ty + dy, tx + dx]
    out[top + ty, left + tx] = living == 3 or (living == 2 and alive == 1)


def sorted_rows(rng: np.random.Generator, size: int) -> tuple:
    count = size // GROUP_ROWS
    lengths = rng.multinomial(size, np.full(count, 1 / count))
    groups = np.repeat(np.arange(count, dtype=np.int32), lengths)
    return groups, rng.random(size, np.float32), np.zeros(count, np.float32)


def board(rng: np.random.Generator, side: int) -> tuple:
    cells = rng.integers(0, 2, (side, side), np.uint8)
    return cells, np.zeros_like(cells)


def next_generation(cells: np.ndarray, _: np.ndarray) -> np.ndarray:
    living = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)) - cells
    return (living == 3) | ((living == 2) & (cells == 1))


GROUP_SUM = Job(
    "group_sum",
    sorted_rows,
    lambda groups, values, totals: np.bincount(groups, values, totals.size),
    size=12_000_000,
    small_size=1000,
    tolerance=1e-4,
    restore=(2,),
)
LIFE = Job("life", board, next_generation, 4096, 32)
CASES = [
    Case("group_sum_atomic", GROUP_SUM, group_sum_atomic, per_item()),
    Case("group_sum_runs", GROUP_SUM, group_sum_runs, per_item(256, 16)),
    Case("life_global", LIFE, life_global, per_cell(TILE, TILE)),
    Case("life_tiled", LIFE, life_tiled, per_cell(TILE, TILE)),
]
