"""A 3 x 3 median filter, and 4 x 4 max pooling."""

import numpy as np
from numba import float32
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.classroom_kernels.case import Case, Job, per_cell
from gpulab import cuda

POOL = 4


@cuda.jit
def median_insertion(image, out):
    window = cuda.local.array(9, float32)
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        for k in range(9):
            value = image[y + k // 3, x + k % 3]
            j = k
            while j > 0 and window[j - 1] > value:
                window[j] = window[j - 1]
                j -= 1
            window[j] = value
        out[y, x] = window[4]


@cuda.jit(device=True)
def middle(a, b, c):
    return max(min(a, b), min(max(a, b), c))


@cuda.jit
def median_min_max(image, out):
    """The middle of the rows' largest low, middle middle and smallest high."""
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        a, b, c = image[y, x], image[y, x + 1], image[y, x + 2]
        d, e, f = image[y + 1, x], image[y + 1, x + 1], image[y + 1, x + 2]
        g, h, i = image[y + 2, x], image[y + 2, x + 1], image[y + 2, x + 2]
        low = max(min(a, b, c), min(d, e, f), min(g, h, i))
        high = min(max(a, b, c), max(d, e, f), max(g, h, i))
        out[y, x] = middle(low, middle(middle(a, b, c), middle(d, e, f), middle(g, h, i)), high)


@cuda.jit
def pool_gather(image, out):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        best = image[POOL * y, POOL * x]
        for dy in range(POOL):
            for dx in range(POOL):
                best = max(best, image[POOL * y + dy, POOL * x + dx])
        out[y, x] = best


@cuda.jit
def pool_scatter(image, out):
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        cuda.atomic.max(out, (y // POOL, x // POOL), image[y, x])


def noisy_image(rng: np.random.Generator, side: int) -> tuple:
    return rng.random((side + 2, side + 2), np.float32), np.zeros((side, side), np.float32)


def feature_map(rng: np.random.Generator, side: int) -> tuple:
    image = rng.integers(0, 1000, (side, side), np.int32)
    return image, np.zeros((side // POOL, side // POOL), np.int32)


MEDIAN = Job(
    "median",
    noisy_image,
    lambda image, _: np.median(sliding_window_view(image, (3, 3)), (2, 3)),
    size=3000,
    small_size=24,
    slow_reference=True,
)
POOLING = Job(
    "pool",
    feature_map,
    lambda image, out: image.reshape(len(out), POOL, -1, POOL).max((1, 3)),
    size=6000,
    small_size=40,
    restore=(1,),
)
CASES = [
    Case("median_insertion", MEDIAN, median_insertion, per_cell(16, 16)),
    Case("median_min_max", MEDIAN, median_min_max, per_cell(16, 16)),
    Case("pool_gather", POOLING, pool_gather, lambda side: per_cell(16, 16)(side // POOL)),
    Case("pool_scatter", POOLING, pool_scatter, per_cell(16, 16)),
]
