"""Access patterns whose hardware counters are in pattern_counters.json."""

import numpy as np
from numba import cuda, float32

from tests.simt.snippets import floats, integers

LANES = np.arange(64, dtype=np.int32)
POINT = [("x", "f4"), ("y", "f4"), ("z", "f4")]


@cuda.jit
def copy(x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[i]


@cuda.jit
def copy_2d(x, y):
    col, row = cuda.grid(2)
    if row < y.shape[0] and col < y.shape[1]:
        y[row, col] = x[row, col]


@cuda.jit
def gather(x, places, y):
    i = cuda.grid(1)
    y[i] = x[places[i]]


@cuda.jit
def scatter(x, places, y):
    i = cuda.grid(1)
    y[places[i]] = x[i]


@cuda.jit
def one_field(points, y):
    i = cuda.grid(1)
    y[i] = points[i].y


@cuda.jit
def every_field(points, y):
    i = cuda.grid(1)
    y[i] = points[i].x + points[i].y + points[i].z


@cuda.jit
def array_field(points, y):
    i = cuda.grid(1)
    y[i] = points[i].at[1]


@cuda.jit
def field_as_array(points, y):
    i = cuda.grid(1)
    y[i] = points["y"][i]


@cuda.jit
def set_field(x, points):
    i = cuda.grid(1)
    points[i].z = x[i]


@cuda.jit
def some_lanes(x, y):
    i = cuda.grid(1)
    if x[i] < 0.05:
        y[i] = 1


@cuda.jit
def two_branches(x, y, z):
    i = cuda.grid(1)
    if i % 3:
        y[i] = x[i]
        y[i + 256] = 1
    else:
        z[i] = i


@cuda.jit
def grid_stride(x, y):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] += x[i]


@cuda.jit
def uneven_walk(x, lengths, y):
    i = cuda.grid(1)
    total, j = float32(0), i
    while total < lengths[i]:
        total += x[j]
        j += 7
    y[i] = total


@cuda.jit
def uneven_range(x, lengths, y):
    i = cuda.grid(1)
    total = float32(0)
    for j in range(lengths[i]):
        total += x[i + 64 * j]
    y[i] = total


@cuda.jit
def three_neighbours(x, y):
    i = cuda.grid(1)
    y[i] = x[i] + x[i + 1] + x[i + 2]


@cuda.jit
def same_item_twice(x, y):
    i = cuda.grid(1)
    y[i] = x[i] * x[i]


@cuda.jit
def tested_then_used(x, y):
    i = cuda.grid(1)
    if x[i] > 0.5:
        y[i] = x[i]


@cuda.jit
def loaded_again_after_a_store(x, y):
    i = cuda.grid(1)
    y[i] = x[i]
    y[i + 256] = y[i] + x[i]


@cuda.jit
def same_item_in_a_loop(x, y):
    i = cuda.grid(1)
    total = float32(0)
    for _ in range(8):
        total = total * total + x[i]
    y[i] = total


@cuda.jit
def matmul(a, b, c):
    col, row = cuda.grid(2)
    total = float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    c[row, col] = total


@cuda.jit
def through_shared(x, stores, loads, y):
    tile = cuda.shared.array(2048, x.dtype)
    t = cuda.threadIdx.x
    tile[stores[t]] = x[t]
    cuda.syncthreads()
    y[t] = tile[loads[t]]


@cuda.jit
def interleaved_reduction(x, y):
    part = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    reach = 1
    while reach < cuda.blockDim.x:
        j = 2 * reach * t
        if j < cuda.blockDim.x:
            part[j] += part[j + reach]
        cuda.syncthreads()
        reach *= 2
    if t == 0:
        y[cuda.blockIdx.x] = part[0]


@cuda.jit
def shared_row_sum(x, y):
    tile = cuda.shared.array((16, 16), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    tile[ty, tx] = x[ty, tx]
    cuda.syncthreads()
    total = float32(0)
    for k in range(16):
        total += tile[ty, k]
    y[ty, tx] = total


def _copies(dtype, count=1000, block=128):
    return copy, -(-count // block), block, (np.ones(count, dtype), np.zeros(count, dtype))


def _banks(dtype, stores, pick=LANES):
    stores = stores.astype(np.int32)
    return through_shared, 1, 64, (np.ones(64, dtype), stores, stores[pick], np.zeros(64, dtype))


def _points(*, align):
    return np.zeros(256, np.dtype(POINT, align=align))


SHUFFLED = np.random.default_rng(0).permutation(2048).astype(np.int32)

# name: (kernel, grid, block, arguments)
PATTERNS = {
    "ragged_float32": _copies("f4"),
    "ragged_uint8": _copies("u1"),
    "ragged_int16": _copies("i2"),
    "ragged_float64": _copies("f8"),
    "ragged_complex64": _copies("c8"),
    "ragged_complex128": _copies("c16"),
    "blocks_of_50": _copies("f4", block=50),
    "blocks_8_by_8": (copy_2d, (5, 3), (8, 8), (floats(21, 37), floats(21, 37))),
    "blocks_10_by_7": (copy_2d, (4, 3), (10, 7), (floats(21, 37), floats(21, 37))),
    "fortran_order": (copy_2d, (2, 2), (16, 16), (floats(32, 32).T, floats(32, 32))),
    "gather": (gather, 2, 128, (floats(500), integers(500, 256), floats(256))),
    "broadcast": (gather, 2, 128, (floats(500), integers(1, 256), floats(256))),
    "scatter": (scatter, 2, 128, (floats(256), SHUFFLED, floats(2048))),
    "one_field": (one_field, 2, 128, (_points(align=True), floats(256))),
    "every_field": (every_field, 2, 128, (_points(align=True), floats(256))),
    "set_field": (set_field, 2, 128, (floats(256), _points(align=True))),
    "one_packed_field": (one_field, 2, 128, (_points(align=False), floats(256))),
    "set_packed_field": (set_field, 2, 128, (floats(256), _points(align=False))),
    "packed_array_field": (array_field, 2, 128, (np.zeros(256, [("at", "f4", 3)]), floats(256))),
    "packed_field_as_array": (field_as_array, 2, 128, (_points(align=False), floats(256))),
    "some_lanes": (some_lanes, 4, 128, (floats(512), floats(512))),
    "two_branches": (two_branches, 2, 128, (floats(256), floats(512), np.zeros(256))),
    "grid_stride": (grid_stride, 2, 64, (floats(1500), floats(1500))),
    "uneven_walk": (uneven_walk, 1, 64, (floats(500), floats(64) * 5, floats(64))),
    "uneven_range": (uneven_range, 1, 64, (floats(1024), integers(14, 64), floats(64))),
    "three_neighbours": (three_neighbours, 2, 128, (floats(258), floats(256))),
    "same_item_twice": (same_item_twice, 2, 128, (floats(256), floats(256))),
    "tested_then_used": (tested_then_used, 2, 128, (floats(256), floats(256))),
    "loaded_again_after_a_store": (loaded_again_after_a_store, 2, 128, (floats(256), floats(512))),
    "same_item_in_a_loop": (same_item_in_a_loop, 2, 128, (floats(256), floats(256))),
    "matmul": (matmul, (2, 2), (16, 16), (floats(32, 20), floats(20, 32), floats(32, 32))),
    "banks_stride_2": _banks("f4", 2 * LANES),
    "banks_stride_12": _banks("f4", 12 * LANES),
    "banks_scattered": _banks("f4", SHUFFLED[:64], integers(64, 64)),
    "banks_broadcast": _banks("f4", 32 * LANES, LANES // 16),
    "banks_uint8": _banks("u1", LANES),
    "banks_uint8_stride_32": _banks("u1", 32 * LANES),
    "banks_float64": _banks("f8", LANES),
    "banks_float64_stride_2": _banks("f8", 2 * LANES),
    "banks_float64_scattered": _banks("f8", SHUFFLED[:64], integers(64, 64)),
    "banks_float64_broadcast": _banks("f8", LANES, 0 * LANES),
    "banks_float64_pairs": _banks("f8", LANES, LANES // 2),
    "banks_float64_pairs_scattered": _banks("f8", SHUFFLED[:64], LANES // 2),
    "banks_float64_halves_alike": _banks("f8", LANES, LANES % 16),
    "banks_float64_alternate": _banks("f8", LANES, LANES % 2),
    "interleaved_reduction": (interleaved_reduction, 2, 256, (floats(512), floats(2))),
    "shared_row_sum": (shared_row_sum, 1, (16, 16), (floats(16, 16), floats(16, 16))),
}
