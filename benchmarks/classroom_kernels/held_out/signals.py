"""A polynomial at many points, and the real part of a discrete Fourier transform."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

TERMS = 24


@cuda.jit
def polynomial_powers(coefficients, xs, out):
    i = cuda.grid(1)
    if i < out.size:
        total = 0.0
        for k in range(coefficients.size):
            total += coefficients[k] * xs[i] ** k
        out[i] = total


@cuda.jit
def polynomial_horner(coefficients, xs, out):
    i = cuda.grid(1)
    if i < out.size:
        x, total = xs[i], float32(0)
        for k in range(coefficients.size - 1, -1, -1):
            total = total * x + coefficients[k]
        out[i] = total


@cuda.jit
def fourier_cosines(signal, _cosines, out):
    k = cuda.grid(1)
    n = signal.size
    if k < n:
        total = 0.0
        for t in range(n):
            total += signal[t] * math.cos(2 * math.pi * k * t / n)
        out[k] = total


@cuda.jit
def fourier_table(signal, cosines, out):
    k = cuda.grid(1)
    n = signal.size
    if k < n:
        total = float32(0)
        for t in range(n):
            total += signal[t] * cosines[k * t % n]
        out[k] = total


def terms_and_points(rng: np.random.Generator, size: int) -> tuple:
    return rng.random(TERMS, np.float32), rng.random(size, np.float32), np.zeros(size, np.float32)


def noise(rng: np.random.Generator, size: int) -> tuple:
    cosines = np.cos(2 * np.pi * np.arange(size) / size).astype(np.float32)
    return rng.standard_normal(size, np.float32), cosines, np.zeros(size, np.float32)


POLYNOMIAL = Job(
    "polynomial",
    terms_and_points,
    lambda coefficients, xs, _: np.polyval(coefficients[::-1], xs),
    size=8_000_000,
    small_size=300,
    tolerance=1e-5,
)
FOURIER = Job(
    "fourier", noise, lambda signal, *_: np.fft.fft(signal).real, 20_000, 50, tolerance=1e-4
)
CASES = [
    Case("polynomial_powers", POLYNOMIAL, polynomial_powers, per_item()),
    Case("polynomial_horner", POLYNOMIAL, polynomial_horner, per_item()),
    Case("fourier_cosines", FOURIER, fourier_cosines, per_item(128)),
    Case("fourier_table", FOURIER, fourier_table, per_item(128)),
]
