"""Kernels of the kinds that learners write, each with a launch that fills a large GPU."""

import math

from numba import float32

from gpulab import cuda

SIDE = 8192
COUNT = SIDE * SIDE
TILE = 32


@cuda.jit
def saxpy(x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = float32(2) * x[i] + y[i]


@cuda.jit
def saxpy_grid_stride(x, y):
    for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
        y[i] = float32(2) * x[i] + y[i]


@cuda.jit
def saxpy_neighbours(x, y):
    first = 4 * cuda.grid(1)
    for i in range(first, min(first + 4, y.size)):
        y[i] = float32(2) * x[i] + y[i]


@cuda.jit
def every_eighth(x, y):
    i = cuda.grid(1)
    y[i] = x[8 * i]


@cuda.jit
def float32_loop(x, y, rounds):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(rounds):
        value = value * float32(0.999) + float32(0.001)
    y[i] = value


@cuda.jit
def float32_while(x, y, rounds):
    i = cuda.grid(1)
    value, done = x[i], 0
    while done < rounds:
        value = value * float32(0.999) + float32(0.001)
        done += 1
    y[i] = value


@cuda.jit
def float64_loop(x, y, rounds):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(rounds):
        value = value * 0.999 + 0.001
    y[i] = value


@cuda.jit
def sine_loop(x, y, rounds):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(rounds):
        value = math.sin(value) + math.sqrt(value + float32(2))
    y[i] = value


@cuda.jit
def table_filter(x, y, taps):
    i = cuda.grid(1)
    total = float32(0)
    for k in range(taps):
        total += x[k] * x[i + k]
    y[i] = total


@cuda.jit
def transpose_direct(a, b):
    column, row = cuda.grid(2)
    b[column, row] = a[row, column]


def _tiled_transpose(width):
    @cuda.jit
    def transpose(a, b):
        tile = cuda.shared.array((TILE, width), float32)
        i, j = cuda.threadIdx.x, cuda.threadIdx.y
        left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
        tile[j, i] = a[top + j, left + i]
        cuda.syncthreads()
        b[left + j, top + i] = tile[i, j]

    return transpose


@cuda.jit
def multiply(a, b, depth):
    column, row = cuda.grid(2)
    total = float32(0)
    for k in range(depth):
        total += a[row, k] * a[k, column]
    b[row, column] = total


def cases():
    """(label, kernel, grid, block, arguments)."""
    x, y = (cuda.device_array(COUNT, "f4") for _ in range(2))
    a, b = x.reshape(SIDE, SIDE), y.reshape(SIDE, SIDE)
    for block in (32, 64, 128, 256, 512, 1024):
        yield f"SAXPY, blocks of {block}", saxpy, COUNT // block, block, (x, y)
    for blocks in (64, 1024, 8192):
        yield f"SAXPY, grid-stride, {blocks} blocks", saxpy_grid_stride, blocks, 256, (x, y)
    yield "SAXPY, four neighbours", saxpy_neighbours, COUNT // 1024, 256, (x, y)
    yield "every eighth item", every_eighth, COUNT // 2048, 256, (x, y)
    for rounds in (100, 2000):
        yield f"float32, {rounds} rounds", float32_loop, 16384, 256, (x, y, rounds)
        yield f"float32, {rounds} rounds, while", float32_while, 16384, 256, (x, y, rounds)
        yield f"float64, {rounds} rounds", float64_loop, 16384, 256, (x, y, rounds)
    yield "float32, 2000 rounds, blocks of 8", float32_loop, 65536, 8, (x, y, 2000)
    yield "float32, 20000 rounds, one block", float32_loop, 1, 256, (x, y, 20000)
    yield "sine and root, 50 rounds", sine_loop, 16384, 256, (x, y, 50)
    yield "filter, 64 taps", table_filter, 16384, 256, (x, y, 64)
    tiles, tile = (SIDE // TILE, SIDE // TILE), (TILE, TILE)
    yield "transpose, direct", transpose_direct, tiles, tile, (a, b)
    yield "transpose, tiled", _tiled_transpose(TILE), tiles, tile, (a, b)
    yield "transpose, padded", _tiled_transpose(TILE + 1), tiles, tile, (a, b)
    yield "matrix product", multiply, (64, 64), (16, 16), (a, b, 256)
