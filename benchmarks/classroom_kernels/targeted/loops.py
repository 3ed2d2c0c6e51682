"""Loops written with `while`, and fixed loops around local arrays."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell, per_item
from gpulab import cuda

FEATURES, TAPS, STRIP = 96, 12, 3
CHANNELS = 6


@cuda.jit
def gram_while(samples, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = float32(0)
        s = 0
        while s < samples.shape[0]:
            total += samples[s, row] * samples[s, column]
            s += 1
        out[row, column] = total


@cuda.jit
def gram_while_backward(samples, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = float32(0)
        s = samples.shape[0] - 1
        while s >= 0:
            total += samples[s, row] * samples[s, column]
            s -= 1
        out[row, column] = total


@cuda.jit
def fir_while(signal, taps, out):
    i = cuda.grid(1)
    if i < out.size:
        total, k = float32(0), 0
        while k < TAPS:
            total += taps[k] * signal[i + k]
            k += 1
        out[i] = total


@cuda.jit
def fir_strips(signal, taps, out):
    """Each thread makes a few outputs, a block's width apart."""
    sums = cuda.local.array(STRIP, float32)
    first = cuda.blockIdx.x * cuda.blockDim.x * STRIP + cuda.threadIdx.x
    for j in range(STRIP):
        sums[j] = 0
    for k in range(TAPS):
        tap = taps[k]
        for j in range(STRIP):
            sums[j] += tap * signal[first + j * cuda.blockDim.x + k]
    for j in range(STRIP):
        out[first + j * cuda.blockDim.x] = sums[j]


@cuda.jit
def mix_local_sums(planes, weights, out):
    i = cuda.grid(1)
    sums = cuda.local.array(CHANNELS, float32)
    for c in range(CHANNELS):
        sums[c] = 0
    for f in range(FEATURES):
        value = planes[f, i]
        for c in range(CHANNELS):
            sums[c] += weights[c, f] * value
    for c in range(CHANNELS):
        out[c, i] = sums[c]


@cuda.jit
def mix_nested_whiles(planes, weights, out):
    i = cuda.grid(1)
    c = 0
    while c < weights.shape[0]:
        total = float32(0)
        f = 0
        while f < weights.shape[1]:
            total += weights[c, f] * planes[f, i]
            f += 1
        out[c, i] = total
        c += 1


def samples(rng: np.random.Generator, side: int) -> tuple:
    return rng.random((side // 2, side), np.float32), np.zeros((side, side), np.float32)


def signal(rng: np.random.Generator, size: int) -> tuple:
    items, taps = rng.random(size + TAPS - 1, np.float32), rng.random(TAPS, np.float32)
    return items, taps, np.zeros(size, np.float32)


def planes(rng: np.random.Generator, size: int) -> tuple:
    weights = rng.random((CHANNELS, FEATURES), np.float32)
    return rng.random((FEATURES, size), np.float32), weights, np.zeros((CHANNELS, size), np.float32)


GRAM = Job("gram", samples, lambda x, _: x.T @ x, 1024, 32, tolerance=1e-4)
FIR = Job("fir", signal, lambda x, taps, _: np.correlate(x, taps), 3 << 22, 768, tolerance=1e-5)
MIX = Job("mix", planes, lambda x, weights, _: weights @ x, 1 << 18, 256, tolerance=1e-5)
CASES = [
    Case("gram_while", GRAM, gram_while, per_cell(32, 8)),
    Case("gram_while_backward", GRAM, gram_while_backward, per_cell(32, 8)),
    Case("fir_while", FIR, fir_while, per_item()),
    Case("fir_strips", FIR, fir_strips, per_item(256, STRIP)),
    Case("mix_local_sums", MIX, mix_local_sums, per_item()),
    Case("mix_nested_whiles", MIX, mix_nested_whiles, per_item()),
]
