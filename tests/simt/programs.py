"""Legal kernels of the kinds that tutorials teach, each with what NumPy says it should give."""

import cmath
import collections
import math
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from numba import cuda, float32, int32
from numba import cuda as gpu
from numba.cuda import grid

from tests.simt.snippets import floats, integers

FULL = 0xFFFFFFFF
TILE = 16
BLOCK = 128
WEIGHTS = np.array([1, 4, 6, 4, 1], np.float32)
STEPS = ((-1, 0), (1, 0), (0, -1), (0, 1))
PARTICLE = np.dtype([("mass", "f8"), ("at", "f4", (3,)), ("kind", "u1")], align=True)
PACKED = np.dtype([("tag", "u1"), ("value", "f4")])
Line = collections.namedtuple("Line", "slope offset")


@dataclass
class Program:
    """The last argument is the result. `expect` takes the arguments as they first are."""

    kernel: object
    grid: object
    block: object
    args: tuple
    expect: Callable
    shared_bytes: int

    def fresh_args(self):
        return [a.copy() if isinstance(a, np.ndarray) else a for a in self.args]


PROGRAMS = {}


def program(grid, block, *args, expect, shared_bytes=0):
    def register(function):
        kernel = cuda.jit(function)
        PROGRAMS[function.__name__] = Program(kernel, grid, block, args, expect, shared_bytes)
        return kernel

    return register


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def by_block(x, size):
    return np.pad(x, (0, -len(x) % size)).reshape(-1, size)


@program(300, 250, 2.5, floats(74_901), floats(74_901, seed=1), expect=lambda a, x, y: a * x + y)
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


@program(3, 50, floats(1234), zeros(1234), expect=lambda x, _: np.sqrt(x))
def grid_stride(x, y):
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        y[i] = math.sqrt(x[i])


@program(2, 33, floats(500), zeros(500), expect=lambda x, _: -x)
def aliases(x, y):
    i = grid(1)
    while i < x.shape[0]:
        y[i] = -x[i]
        i += gpu.blockDim.x * gpu.gridDim.x


@program((2, 3, 2), (4, 2, 3), zeros(7, 5, 6), expect=lambda y: np.arange(210).reshape(7, 5, 6))
def three_dimensions(y):
    i, j, k = cuda.grid(3)
    if i >= y.shape[0] or j >= y.shape[1] or k >= y.shape[2]:
        return
    y[i][j, k] = (i * 5 + j) * 6 + k


@program(
    (3, 2),
    (TILE, TILE),
    floats(30, 50),
    floats(50, 37),
    zeros(30, 37),
    expect=lambda a, b, _: a @ b,
)
def tiled_matmul(a, b, c):
    left = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
    right = cuda.shared.array((TILE, TILE), np.float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[ty, tx] = a[row, start + tx] if row < a.shape[0] and start + tx < a.shape[1] else 0
        right[ty, tx] = 0
        if col < b.shape[1] and start + ty < b.shape[0]:
            right[ty, tx] = b[start + ty, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@program(20, BLOCK, floats(2500), zeros(20), expect=lambda x, _: by_block(x, BLOCK).sum(axis=1))
def tree_reduction(x, sums):
    part = cuda.shared.array(BLOCK, x.dtype)
    i, t = cuda.grid(1), cuda.threadIdx.x
    part[t] = x[i] if i < len(x) else 0
    cuda.syncthreads()
    half = cuda.blockDim.x // 2
    while half > 0:
        if t < half:
            part[t] += part[t + half]
        cuda.syncthreads()
        half >>= 1
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@program(5, 64, floats(320), zeros(5), expect=lambda x, _: by_block(x, 64).sum(axis=1))
def warp_synchronous_reduction(x, sums):
    part = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    if t < cuda.warpsize:
        for half in (32, 16, 8, 4, 2, 1):
            value = part[t] + part[t + half]
            cuda.syncwarp()
            part[t] = value
            cuda.syncwarp(FULL)
    if t == 0:
        sums[cuda.blockIdx.x] = part[0]


@program(9, 96, floats(800), zeros(1), expect=lambda x, _: [x.sum()])
def shuffle_reduction(x, total):
    i = cuda.grid(1)
    value = x[i] if i < len(x) else float32(0)
    offset = 16
    while offset:
        value += cuda.shfl_down_sync(FULL, value, offset)
        offset //= 2
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, value)


@program(
    3,
    64,
    integers(9, 192),
    zeros(192, dtype="i4"),
    expect=lambda x, _: by_block(x, 64).cumsum(axis=1).ravel(),
)
def double_buffered_scan(x, y):
    old, new = cuda.shared.array(64, int32), cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    old[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    for power in range(6):
        reach = 1 << power
        new[t] = old[t] + old[t - reach] if t >= reach else old[t]
        cuda.syncthreads()
        old, new = new, old
    y[cuda.grid(1)] = old[t]


@program(
    2,
    64,
    integers(9, 128),
    zeros(128, dtype="i4"),
    expect=lambda x, _: by_block(x, 32).cumsum(axis=1).ravel(),
)
def warp_scan(x, y):
    value = x[cuda.grid(1)]
    for reach in (1, 2, 4, 8, 16):
        below = cuda.shfl_up_sync(FULL, value, reach)
        if cuda.laneid >= reach:
            value += below
    y[cuda.grid(1)] = value


@program(4, 32, integers(1000, 128), expect=lambda x: np.sort(by_block(x, 32)).ravel())
def bitonic_sort(x):
    row = x[cuda.blockIdx.x * 32 :][:32]
    t, size = cuda.threadIdx.x, 2
    while size <= 32:
        gap = size // 2
        while gap > 0:
            other = t ^ gap
            if other > t and (row[t] > row[other]) == (t & size == 0):
                row[t], row[other] = row[other], row[t]
            cuda.syncthreads()
            gap //= 2
        size *= 2


@program(
    20,
    100,
    integers(50, 5000, dtype="u1"),
    zeros(50, dtype="u4"),
    expect=lambda x, _: np.bincount(x),
)
def privatised_histogram(x, bins):
    ours = cuda.shared.array(50, numba.uint32)
    t = cuda.threadIdx.x
    if t < 50:
        ours[t] = 0
    cuda.syncthreads()
    for value in x[cuda.grid(1) :: cuda.gridsize(1)]:
        cuda.atomic.add(ours, value, 1)
    cuda.syncthreads()
    if t < 50:
        cuda.atomic.add(bins, t, ours[t])


@program(
    40,
    64,
    integers(4, 2560),
    zeros(4, dtype="i4"),
    zeros(4, 2560, dtype="i4"),
    expect=lambda x, *_: np.arange(2560) < np.bincount(x)[:, None],
)
def tickets(x, counters, taken):
    queue = x[cuda.grid(1)]
    taken[queue, cuda.atomic.add(counters, queue, 1)] += 1


@program(
    3,
    40,
    np.full(12, 1000, np.uint32),
    expect=lambda _: [1120, 760, 992, 1023, 1000 ^ 120, 1190, 0, 119, 880, 7, 5, 6],
)
def integer_atomics(y):
    i = cuda.grid(1)
    cuda.atomic.add(y, 0, 1)
    cuda.atomic.sub(y, 1, 2)
    cuda.atomic.and_(y, 2, ~(1 << i % 5))
    cuda.atomic.or_(y, 3, i)
    cuda.atomic.xor(y, 4, i + 1)
    cuda.atomic.max(y, 5, 10 * i)
    cuda.atomic.min(y, 6, i)
    cuda.atomic.inc(y, 7, 500)
    cuda.atomic.dec(y, 8, 1000)
    cuda.atomic.exch(y, 9, 7)
    cuda.atomic.cas(y, 10, 1000, 5)
    cuda.atomic.compare_and_swap(y[11:], 1000, 6)


@program(
    1,
    3,
    np.array([1, np.nan, 3]),
    np.array([[0, np.nan], [np.nan, 2]]),
    expect=lambda *_: [[3, np.nan], [3, 1]],
)
def float_atomics(x, y):
    value = x[cuda.grid(1)]
    cuda.atomic.max(y, (0, 0), value)
    cuda.atomic.max(y, (0, 1), value)
    cuda.atomic.nanmax(y, (1, 0), value)
    cuda.atomic.nanmin(y, (1, 1), value)


@program(3, 20, np.ones(1, np.int64), expect=lambda _: [3**60 % 1009])
def compare_and_swap_loop(y):
    seen = y[0]
    while True:
        found = cuda.atomic.cas(y, 0, seen, seen * 3 % 1009)
        if found == seen:
            break
        seen = found


@cuda.jit(device=True)
def lock(mutex):
    while cuda.atomic.compare_and_swap(mutex, 0, 1) != 0:
        pass
    cuda.threadfence()


@cuda.jit(device=True)
def unlock(mutex):
    cuda.threadfence()
    cuda.atomic.exch(mutex, 0, 0)


@program(3, 8, zeros(1, dtype="i4"), zeros(1), expect=lambda *_: [24])
def mutex_for_each_thread(mutex, y):
    lock(mutex)
    y[0] += 1
    unlock(mutex)


@program(
    20, 32, floats(640), zeros(20), zeros(1, dtype="u4"), zeros(1), expect=lambda x, *_: [x.sum()]
)
def last_block_sums_up(x, parts, done, total):
    if cuda.threadIdx.x == 0:
        start = cuda.blockIdx.x * 32
        parts[cuda.blockIdx.x] = x[start : start + 32].sum()
        cuda.threadfence()
        if cuda.atomic.inc(done, 0, cuda.gridDim.x) == cuda.gridDim.x - 1:
            total[0] = sum(parts)


@program(
    2,
    64,
    floats(100),
    zeros(100),
    expect=lambda x, _: np.r_[x[63::-1], x[:63:-1]],
    shared_bytes=512,
)
def early_return_and_dynamic_shared(x, y):
    values = cuda.shared.array(0, float32)
    places = cuda.shared.array(0, int32)[64:]
    i, t = cuda.grid(1), cuda.threadIdx.x
    if i >= len(x):
        return
    values[t], places[t] = x[i], min(64, len(x) - (i - t)) - 1 - t
    cuda.syncthreads()
    y[i] = values[places[t]]


@program(1, 64, floats(50), zeros(50), expect=lambda x, _: x[::-1])
def return_in_the_else(x, y):
    tile = cuda.shared.array(64, "float32")
    t = cuda.threadIdx.x
    if t < 50:
        tile[t] = x[t]
        cuda.syncthreads()
    else:
        return
    y[t] = tile[49 - t]


@program(4, 64, floats(204), zeros(200), expect=lambda x, _: np.convolve(x, WEIGHTS, "valid"))
def constant_filter(x, y):
    weights = cuda.const.array_like(WEIGHTS)
    i = cuda.grid(1)
    if i < y.size:
        for k, weight in enumerate(weights):
            y[i] += weight * x[i + k]


def _neighbours(x, _):
    p = np.pad(x, 1)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]


@program((2, 2), (5, 6), np.asfortranarray(floats(9, 11)), zeros(9, 11), expect=_neighbours)
def stencil(x, y):
    rows, cols = x.shape
    place = cuda.grid(2)
    if not (place[0] < rows and place[1] < cols):
        return
    for down, right in STEPS:
        if 0 <= place[0] + down < rows and 0 <= place[1] + right < cols:
            y[place] += x.T[place[1] + right, place[0] + down]


def _escapes(c, limit=30):
    z = 0j
    for count in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return count
    return 255


escapes = cuda.jit(device=True)(_escapes)


@program(
    (2, 3),
    (16, 8),
    zeros(24, 32, dtype="u1"),
    expect=lambda _: [
        [_escapes(complex(x / 11 - 2, y / 13 - 1)) for x in range(32)] for y in range(24)
    ],
)
def mandelbrot(image):
    x, y = cuda.grid(2)
    image[y, x] = escapes(complex(x / 11 - 2, y / 13 - 1))


@program(
    1,
    40,
    (floats(40) + 1j * floats(40, seed=1)),
    zeros(40, dtype="c8"),
    expect=lambda z, _: np.exp(z.conj()) / abs(z) + z**2,
)
def complex_numbers(z, y):
    i = cuda.grid(1)
    y[i] = cmath.exp(z[i].conjugate()) / abs(z[i]) + z[i] ** 2


def _collatz(n):
    steps = 0
    while n != 1:
        steps += 1
        if n % 2:
            n = 3 * n + 1
            continue
        n //= 2
    return steps


def _first_factor(n):
    for factor in range(2, n):
        if n % factor == 0:
            break
    else:
        factor = -1
    return factor


collatz, first_factor = cuda.jit(_collatz), numba.njit(_first_factor)


@program(
    2,
    50,
    zeros(100, 2, dtype="i8"),
    expect=lambda _: [(_collatz(n), _first_factor(n)) for n in range(1, 101)],
)
def uneven_loops(y):
    i = cuda.grid(1)
    y[i, :] = collatz(i + 1), first_factor(i + 1)


@cuda.jit(device=True)
def fibonacci(n):
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


@cuda.jit(device=True)
def power(base, exponent):
    if exponent == 0:
        return 1
    return base * power(base, exponent - 1)


@program(
    1,
    10,
    zeros(10),
    expect=lambda _: np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34]) + 0.5 ** np.arange(10),
)
def recursion(y):
    i = cuda.grid(1)
    y[i] = fibonacci(i) + power(0.5, i)


@program(2, 20, floats(40, 5), zeros(40), expect=lambda x, _: np.median(x, axis=1))
def local_insertion_sort(x, y):
    i = cuda.grid(1)
    window = cuda.local.array(5, float32)
    window[:] = math.inf
    for count, value in enumerate(x[i]):
        j = count
        while j > 0 and window[j - 1] > value:
            window[j] = window[j - 1]
            j -= 1
        window[j] = value
    y[i] = window[2]


def _particles():
    particles = zeros(30, dtype=PARTICLE)
    particles["mass"], particles["at"], particles["kind"] = (
        floats(30),
        floats(30, 3),
        integers(3, 30),
    )
    return particles


@cuda.jit(device=True)
def moment(particle, axis=0):
    return particle.mass * particle["at"][axis]


@program(
    1,
    30,
    _particles(),
    zeros(30, dtype=PARTICLE),
    zeros(30),
    expect=lambda p, *_: p["mass"] * p["at"][range(30), p["kind"]] + 2 * p["mass"],
)
def records(particles, copies, y):
    i = cuda.grid(1)
    copies[i] = particles[i]
    copy = copies[i]
    y[i] = moment(copy, axis=copy.kind)
    copy.mass *= 2
    y[i] += copies.mass[i]


@program(
    1,
    20,
    np.array([(n, n / 2) for n in range(20)], PACKED),
    zeros(20),
    expect=lambda r, _: r["tag"] + r["value"],
)
def packed_records(records, y):
    i = cuda.grid(1)
    y[i] = records[i].tag + records["value"][i]


@program(
    1,
    24,
    floats(24),
    floats(24, seed=1),
    zeros(24),
    expect=lambda a, b, _: np.where(np.arange(24) % 3, a, b),
)
def an_array_chosen_by_each_thread(a, b, y):
    i = cuda.grid(1)
    source = a if i % 3 else b
    y[i] = source[i]


@program(
    1,
    12,
    floats(12),
    zeros(12, dtype="u1"),
    expect=lambda x, _: x.view("u1")[3::4] + (x.view("i4") & 7),
)
def reinterpreted(x, y):
    i = cuda.grid(1)
    y[i] = x.view(np.uint8).reshape(12, 4)[i, -1] + (x[i].view(np.int32) & 7)


@cuda.jit(device=True)
def scaled(value, factor=None):
    if factor is None:
        return value
    return value * factor


@program(
    1,
    8,
    Line(2.0, 3),
    (floats(8, 3), floats(8, 3, seed=1)),
    zeros(8),
    expect=lambda line, pair, *_: 2 * (pair[0] + pair[1]).sum(axis=1) + 3,
)
def tuple_arguments(line, pair, y):
    i, dot = cuda.grid(1), 0
    for array in pair:
        dot += array[i].sum()
    y[i] = scaled(dot, line.slope) + scaled(line[1])


@program(
    1, 6, floats(6, 9), zeros(6), expect=lambda x, _: abs(np.diff(x)).max(axis=1) + x.min(axis=1)
)
def carried_from_the_last_turn(x, y):
    i, largest, previous = cuda.grid(1), 0, 0
    for j in range(x.shape[1] - 1, -1, -1):
        if j < 8:
            largest = max(largest, abs(x[i, j] - previous))
        previous = x[i, j]
    y[i] = largest + min(x[i])


def _votes(_):
    lane, warp = np.arange(64) % 32, np.arange(64) // 32
    thirds = np.array([0x49249249, 0x92492492])[warp]
    rank = np.bitwise_count(thirds & ((1 << lane) - 1))
    pairs = 3 << (lane & ~1)
    columns = (
        thirds,
        rank,
        warp == 0,
        warp == 1,
        1,
        32 * warp + 5,
        np.arange(64) ^ 3,
        pairs,
        22,
        1,
        0,
    )
    return np.stack(np.broadcast_arrays(*columns), axis=1)


@program(1, 64, zeros(64, 11, dtype="u4"), expect=_votes)
def votes(y):
    t = cuda.threadIdx.x
    y[t, 0] = ballot = cuda.ballot_sync(FULL, t % 3 == 0)
    y[t, 1] = cuda.popc(ballot & cuda.lanemask_lt())
    y[t, 2] = cuda.all_sync(FULL, t < 40)
    y[t, 3] = cuda.any_sync(FULL, t == 50)
    y[t, 4] = cuda.eq_sync(FULL, t < 32)
    y[t, 5] = cuda.shfl_sync(FULL, t, 5)
    y[t, 6] = cuda.shfl_xor_sync(FULL, t, 3)
    y[t, 7] = cuda.match_any_sync(FULL, t // 2)
    y[t, 8] = cuda.syncthreads_count(int(t % 3 == 0))
    y[t, 9] = cuda.syncthreads_or(int(t == 63))
    y[t, 10] = cuda.syncthreads_and(t)


def _scaled_by(factor):
    def closure(x, y):
        i = cuda.grid(1)
        y[i] = factor * x[i] if i in (1, 2, 5) else 0

    return closure


program(1, 8, floats(8), zeros(8), expect=lambda x, _: 3 * x * np.isin(range(8), (1, 2, 5)))(
    _scaled_by(3)
)
