"""Binary search in a sorted array, and the nearest centre of each point in k-means."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

KEYS = 2**22
CENTRES, FEATURES = 16, 8


@cuda.jit
def binary_search(keys, queries, out):
    i = cuda.grid(1)
    if i < queries.size:
        wanted = queries[i]
        low, high = 0, keys.size
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < wanted:
                low = middle + 1
            else:
                high = middle
        out[i] = low


@cuda.jit
def nearest_global(points, centres, labels):
    i = cuda.grid(1)
    if i < points.shape[0]:
        best, label = float32(math.inf), 0
        for c in range(centres.shape[0]):
            distance = float32(0)
            for f in range(points.shape[1]):
                offset = points[i, f] - centres[c, f]
                distance += offset * offset
            if distance < best:
                best, label = distance, c
        labels[i] = label


@cuda.jit
def nearest_cached(points, centres, labels):
    """The centres are in shared memory, and the point in registers."""
    cached = cuda.shared.array((CENTRES, FEATURES), float32)
    point = cuda.local.array(FEATURES, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    if t < CENTRES * FEATURES:
        cached[t // FEATURES, t % FEATURES] = centres[t // FEATURES, t % FEATURES]
    cuda.syncthreads()
    if i < points.shape[0]:
        for f in range(FEATURES):
            point[f] = points[i, f]
        best, label = float32(math.inf), 0
        for c in range(CENTRES):
            distance = float32(0)
            for f in range(FEATURES):
                offset = point[f] - cached[c, f]
                distance += offset * offset
            if distance < best:
                best, label = distance, c
        labels[i] = label


def search(name: str, *, in_order: bool) -> Case:
    def make(rng: np.random.Generator, size: int) -> tuple:
        keys = np.arange(0, 3 * KEYS, 3, dtype=np.int32)
        queries = rng.integers(0, 3 * KEYS, size, np.int32)
        return keys, np.sort(queries) if in_order else queries, np.zeros(size, np.int32)

    job = Job("search", make, lambda _keys, queries, _out: -(-queries // 3), 2**22, 500)
    return Case(name, job, binary_search, per_item())


def points_and_centres(rng: np.random.Generator, size: int) -> tuple:
    """Whole coordinates make every distance exact."""
    rows = rng.integers(0, 100, (size + CENTRES, FEATURES), np.uint8).astype(np.float32)
    return rows[:size], rows[size:], np.zeros(size, np.int32)


def nearest(points: np.ndarray, centres: np.ndarray, _: np.ndarray) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


NEAREST = Job("nearest", points_and_centres, nearest, 2_000_000, 300)
CASES = [
    search("search_random_queries", in_order=False),
    search("search_sorted_queries", in_order=True),
    Case("nearest_global", NEAREST, nearest_global, per_item()),
    Case("nearest_cached", NEAREST, nearest_cached, per_item()),
]
