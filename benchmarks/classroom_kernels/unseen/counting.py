"""The votes of a Hough transform, and the means of a bootstrap's random resamples."""

import numpy as np
from numba import float64, int32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

SIDE, ANGLES = 700, 180
DISTANCES = 2000
FRACTION_BITS = 12
THREADS = 128
MASK = 0x7FFFFFFF


@cuda.jit(device=True)
def distance_bin(x, y, cosine, sine):
    """The sines and cosines are in fixed point, so every device rounds alike."""
    return ((x * cosine + y * sine) >> FRACTION_BITS) + DISTANCES // 2


@cuda.jit
def hough_thread_a_point(points, cosines, sines, votes):
    i = cuda.grid(1)
    if i < points.shape[0]:
        x, y = points[i, 0], points[i, 1]
        for angle in range(cosines.size):
            cuda.atomic.add(votes, (angle, distance_bin(x, y, cosines[angle], sines[angle])), 1)


@cuda.jit
def hough_block_an_angle(points, cosines, sines, votes):
    counts = cuda.shared.array(DISTANCES, int32)
    angle, t = cuda.blockIdx.x, cuda.threadIdx.x
    for d in range(t, DISTANCES, cuda.blockDim.x):
        counts[d] = 0
    cuda.syncthreads()
    cosine, sine = cosines[angle], sines[angle]
    for i in range(t, points.shape[0], cuda.blockDim.x):
        cuda.atomic.add(counts, distance_bin(points[i, 0], points[i, 1], cosine, sine), 1)
    cuda.syncthreads()
    for d in range(t, DISTANCES, cuda.blockDim.x):
        votes[angle, d] = counts[d]


@cuda.jit(device=True)
def scramble(counter):
    bits = (counter * 1103515245 + 12345) & MASK
    bits = ((bits ^ (bits >> 15)) * 747796405) & MASK
    return bits ^ (bits >> 13)


@cuda.jit
def bootstrap_by_thread(sample, means):
    resample = cuda.grid(1)
    if resample < means.size:
        total = 0.0
        for draw in range(sample.size):
            total += sample[scramble(resample * sample.size + draw) % sample.size]
        means[resample] = total / sample.size


@cuda.jit
def bootstrap_by_block(sample, means):
    sums = cuda.shared.array(THREADS, float64)
    resample, t = cuda.blockIdx.x, cuda.threadIdx.x
    sums[t] = 0.0
    for draw in range(t, sample.size, THREADS):
        sums[t] += sample[scramble(resample * sample.size + draw) % sample.size]
    cuda.syncthreads()
    half = THREADS // 2
    while half > 0:
        if t < half:
            sums[t] += sums[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        means[resample] = sums[0] / sample.size


def edge_points(rng: np.random.Generator, count: int) -> tuple:
    """Scattered points, every fourth of which lies on the diagonal."""
    points = rng.integers(0, SIDE, (count, 2), np.int16)
    points[::4, 1] = points[::4, 0]
    angles = np.linspace(0, np.pi, min(ANGLES, count // 50), endpoint=False)
    tables = (np.rint(wave(angles) * 2**FRACTION_BITS) for wave in (np.cos, np.sin))
    cosines, sines = (table.astype(np.int32) for table in tables)
    return points, cosines, sines, np.zeros((angles.size, DISTANCES), np.int32)


def hough(points: np.ndarray, cosines: np.ndarray, sines: np.ndarray, _: np.ndarray) -> np.ndarray:
    x, y = points.T.astype(np.int32, order="C")
    distances = ((x * c + y * s) >> FRACTION_BITS for c, s in zip(cosines, sines, strict=True))
    return np.array([np.bincount(row + DISTANCES // 2, minlength=DISTANCES) for row in distances])


def waiting_times(rng: np.random.Generator, resamples: int) -> tuple:
    return rng.exponential(size=150 + resamples // 10), np.zeros(resamples)


def bootstrap(sample: np.ndarray, means: np.ndarray) -> np.ndarray:
    bits = (np.arange(means.size * sample.size, dtype=np.uint32) * 1103515245 + 12345) & MASK
    bits = ((bits ^ (bits >> 15)) * 747796405) & MASK
    return sample[(bits ^ (bits >> 13)) % sample.size].reshape(means.size, -1).mean(1)


HOUGH = Job("hough", edge_points, hough, size=80_000, small_size=400, restore=(3,))
BOOTSTRAP = Job("bootstrap", waiting_times, bootstrap, size=7500, small_size=20, tolerance=1e-12)
CASES = [
    Case("hough_thread_a_point", HOUGH, hough_thread_a_point, per_item(256)),
    Case(
        "hough_block_an_angle",
        HOUGH,
        hough_block_an_angle,
        lambda count: (min(ANGLES, count // 50), 384),
    ),
    Case("bootstrap_by_thread", BOOTSTRAP, bootstrap_by_thread, per_item(32)),
    Case("bootstrap_by_block", BOOTSTRAP, bootstrap_by_block, lambda count: (count, THREADS)),
]
