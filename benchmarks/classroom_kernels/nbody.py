"""The pull of every body on every other. A body is a row of x, y, z and mass."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

THREADS = 128
SOFTENING = np.float32(0.01)


@cuda.jit(device=True)
def pull(bodies, j, x, y, z):
    dx, dy, dz = bodies[j, 0] - x, bodies[j, 1] - y, bodies[j, 2] - z
    squared = dx * dx + dy * dy + dz * dz + SOFTENING
    scale = bodies[j, 3] / (squared * math.sqrt(squared))
    return dx * scale, dy * scale, dz * scale


@cuda.jit
def nbody_global(bodies, out):
    i = cuda.grid(1)
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    ax = ay = az = float32(0)
    for j in range(bodies.shape[0]):
        px, py, pz = pull(bodies, j, x, y, z)
        ax, ay, az = ax + px, ay + py, az + pz
    out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@cuda.jit
def nbody_tiled(bodies, out):
    tile = cuda.shared.array((THREADS, 4), float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    ax = ay = az = float32(0)
    for first in range(0, bodies.shape[0], THREADS):
        for field in range(4):
            tile[t, field] = bodies[first + t, field]
        cuda.syncthreads()
        for j in range(THREADS):
            px, py, pz = pull(tile, j, x, y, z)
            ax, ay, az = ax + px, ay + py, az + pz
        cuda.syncthreads()
    out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def accelerations(bodies: np.ndarray, _: np.ndarray) -> np.ndarray:
    offsets = bodies[None, :, :3] - bodies[:, None, :3]
    scales = bodies[:, 3] / ((offsets**2).sum(axis=2) + SOFTENING) ** 1.5
    return (offsets * scales[..., None]).sum(axis=1)


NBODY = Job(
    "nbody",
    lambda rng, size: (rng.random((size, 4), np.float32), np.zeros((size, 3), np.float32)),
    accelerations,
    size=2**15,
    small_size=256,
    slow_reference=True,
    tolerance=1e-4,
)
CASES = [
    Case("nbody_global", NBODY, nbody_global, per_item(THREADS)),
    Case("nbody_tiled", NBODY, nbody_tiled, per_item(THREADS)),
]
