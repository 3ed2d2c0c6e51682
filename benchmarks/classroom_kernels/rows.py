"""Work on each row of a matrix: its product with a vector, and its softmax."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

THREADS = 128
FULL_MASK = 0xFFFFFFFF
CLASSES = 256


@cuda.jit
def matvec_thread_a_row(a, x, y):
    row = cuda.grid(1)
    if row < a.shape[0]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * x[k]
        y[row] = total


@cuda.jit
def matvec_block_a_row(a, x, y):
    partial = cuda.shared.array(THREADS, float32)
    row, t = cuda.blockIdx.x, cuda.threadIdx.x
    total = float32(0)
    for k in range(t, a.shape[1], THREADS):
        total += a[row, k] * x[k]
    partial[t] = total
    cuda.syncthreads()
    step = THREADS // 2
    while step > 0:
        if t < step:
            partial[t] += partial[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        y[row] = partial[0]


@cuda.jit
def softmax_thread_a_row(scores, out):
    row = cuda.grid(1)
    if row >= scores.shape[0]:
        return
    largest = scores[row, 0]
    for k in range(1, scores.shape[1]):
        largest = max(largest, scores[row, k])
    total = float32(0)
    for k in range(scores.shape[1]):
        total += math.exp(scores[row, k] - largest)
    for k in range(scores.shape[1]):
        out[row, k] = math.exp(scores[row, k] - largest) / total


@cuda.jit
def softmax_warp_a_row(scores, out):
    row, lane = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y, cuda.threadIdx.x
    largest = scores[row, lane]
    for k in range(lane + 32, scores.shape[1], 32):
        largest = max(largest, scores[row, k])
    for offset in (16, 8, 4, 2, 1):
        largest = max(largest, cuda.shfl_xor_sync(FULL_MASK, largest, offset))
    total = float32(0)
    for k in range(lane, scores.shape[1], 32):
        total += math.exp(scores[row, k] - largest)
    for offset in (16, 8, 4, 2, 1):
        total += cuda.shfl_xor_sync(FULL_MASK, total, offset)
    for k in range(lane, scores.shape[1], 32):
        out[row, k] = math.exp(scores[row, k] - largest) / total


def matrix_and_vector(rng: np.random.Generator, side: int) -> tuple:
    a = rng.random((side, side), np.float32)
    return a, rng.random(side, np.float32), np.zeros(side, np.float32)


def random_scores(rng: np.random.Generator, rows: int) -> tuple:
    scores = rng.random((rows, CLASSES), np.float32)
    return scores, np.zeros_like(scores)


def softmax(scores: np.ndarray, _: np.ndarray) -> np.ndarray:
    weights = np.exp(scores)
    return weights / weights.sum(axis=1, keepdims=True)


MATVEC = Job("matvec", matrix_and_vector, lambda a, x, _: a @ x, 6000, 150, tolerance=1e-4)
SOFTMAX = Job("softmax", random_scores, softmax, 2**16, 8, tolerance=1e-4)
CASES = [
    Case("matvec_thread_a_row", MATVEC, matvec_thread_a_row, per_item(THREADS)),
    Case("matvec_block_a_row", MATVEC, matvec_block_a_row, lambda rows: (rows, THREADS)),
    Case("softmax_thread_a_row", SOFTMAX, softmax_thread_a_row, per_item(THREADS)),
    Case("softmax_warp_a_row", SOFTMAX, softmax_warp_a_row, lambda rows: (rows // 4, (32, 4))),
]
