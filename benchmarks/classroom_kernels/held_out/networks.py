"""A step of PageRank on a graph whose links go both ways, and the distances between points."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell, per_item
from gpulab import cuda

LINKS = 8
FEATURES = 16


@cuda.jit
def rank_push(links, ranks, out):
    page = cuda.grid(1)
    if page < out.size:
        share = ranks[page] / LINKS
        for k in range(LINKS):
            cuda.atomic.add(out, links[page, k], share)


@cuda.jit
def rank_pull(links, ranks, out):
    page = cuda.grid(1)
    if page < out.size:
        total = 0.0
        for k in range(LINKS):
            total += ranks[links[page, k]]
        out[page] = total / LINKS


@cuda.jit
def distances_global(points, out):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        total = 0.0
        for k in range(points.shape[1]):
            total += (points[i, k] - points[j, k]) ** 2
        out[i, j] = math.sqrt(total)


@cuda.jit
def distances_tiled(points, out):
    """A block is as wide and as high as a point has features."""
    down = cuda.shared.array((FEATURES, FEATURES), float32)
    across = cuda.shared.array((FEATURES, FEATURES), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    j, i = cuda.grid(2)
    down[ty, tx] = points[i, tx]
    across[tx, ty] = points[cuda.blockIdx.x * FEATURES + ty, tx]
    cuda.syncthreads()
    total = float32(0)
    for k in range(FEATURES):
        gap = down[ty, k] - across[k, tx]
        total += gap * gap
    out[i, j] = math.sqrt(total)


def web(rng: np.random.Generator, size: int) -> tuple:
    forward = [rng.permutation(size) for _ in range(LINKS // 2)]
    links = np.column_stack([*forward, *map(np.argsort, forward)]).astype(np.int32)
    return links, rng.random(size, np.float32), np.zeros(size, np.float32)


def cloud(rng: np.random.Generator, size: int) -> tuple:
    return rng.random((size, FEATURES), np.float32), np.zeros((size, size), np.float32)


RANK = Job(
    "rank",
    web,
    lambda links, ranks, _: ranks[links].mean(1),
    size=2_000_000,
    small_size=300,
    tolerance=1e-5,
    restore=(2,),
)
DISTANCES = Job(
    "distances",
    cloud,
    lambda points, _: np.linalg.norm(points[:, None] - points, axis=2),
    size=4800,
    small_size=32,
    slow_reference=True,
    tolerance=1e-5,
)
CASES = [
    Case("rank_push", RANK, rank_push, per_item()),
    Case("rank_pull", RANK, rank_pull, per_item()),
    Case("distances_global", DISTANCES, distances_global, per_cell(16, 16)),
    Case("distances_tiled", DISTANCES, distances_tiled, per_cell(FEATURES, FEATURES)),
]
