"""Pi from the darts that land in a quarter circle, counted one by one or by thread."""

import numpy as np
from numba import float32, uint32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

DARTS = 16
MULTIPLIER, INCREMENT = 1664525, 1013904223


@cuda.jit(device=True)
def throw(state):
    """The generator's next state, and whether its dart is inside. Every step is exact."""
    state = uint32(state * MULTIPLIER + INCREMENT)
    x, y = float32(state >> 21), float32((state >> 10) & 2047)
    return state, x * x + y * y < float32(2048 * 2048)


@cuda.jit
def pi_atomic_a_dart(seeds, hits):
    state = seeds[cuda.grid(1)]
    for _ in range(DARTS):
        state, inside = throw(state)
        if inside:
            cuda.atomic.add(hits, 0, 1)


@cuda.jit
def pi_atomic_a_thread(seeds, hits):
    state, count = seeds[cuda.grid(1)], 0
    for _ in range(DARTS):
        state, inside = throw(state)
        if inside:
            count += 1
    cuda.atomic.add(hits, 0, count)


def darts_inside(state: np.ndarray, hits: np.ndarray) -> np.ndarray:
    for _ in range(DARTS):
        state = state * MULTIPLIER + INCREMENT
        hits = hits + np.count_nonzero((state >> 21) ** 2 + ((state >> 10) & 2047) ** 2 < 2048**2)
    return hits


PI = Job(
    "pi",
    lambda rng, size: (rng.integers(0, 2**32, size, np.uint32), np.zeros(1, np.int32)),
    darts_inside,
    size=2**21,
    small_size=512,
    restore=(1,),
)
CASES = [
    Case("pi_atomic_a_dart", PI, pi_atomic_a_dart, per_item()),
    Case("pi_atomic_a_thread", PI, pi_atomic_a_thread, per_item()),
]
