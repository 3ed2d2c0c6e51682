"""The series 1 + x + x**2 + ... + x**depth, by recursion and by a loop."""

import numpy as np

from gpulab import cuda


@cuda.jit(device=True)
def series(x: np.float32, depth: int) -> np.float32:
    """Each call keeps x on the thread's stack, in local memory, until the next one returns."""
    if depth == 0:
        return np.float32(1)
    return np.float32(1) + x * series(x, depth - 1)


@cuda.jit
def by_recursion(x: np.ndarray, depth: int, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        out[i] = series(x[i], depth)


@cuda.jit
def by_loop(x: np.ndarray, depth: int, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        value, total = x[i], np.float32(1)
        for _ in range(depth):
            total = np.float32(1) + value * total
        out[i] = total
