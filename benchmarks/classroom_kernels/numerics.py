"""Option prices by Black and Scholes, and greatest common divisors."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

RATE, VOLATILITY = 0.02, 0.3


@cuda.jit
def options_float64(spot, strike, years, calls):
    """The Python floats widen almost every step."""
    i = cuda.grid(1)
    if i < calls.size:
        spread = VOLATILITY * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + RATE * years[i]) / spread + 0.5 * spread
        n1 = 0.5 + 0.5 * math.erf(d1 * 0.70710678)
        n2 = 0.5 + 0.5 * math.erf((d1 - spread) * 0.70710678)
        calls[i] = spot[i] * n1 - strike[i] * math.exp(-RATE * years[i]) * n2


@cuda.jit
def options_float32(spot, strike, years, calls):
    i = cuda.grid(1)
    half, root_half, rate = float32(0.5), float32(0.70710678), float32(RATE)
    if i < calls.size:
        spread = float32(VOLATILITY) * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + rate * years[i]) / spread + half * spread
        n1 = half + half * math.erf(d1 * root_half)
        n2 = half + half * math.erf((d1 - spread) * root_half)
        calls[i] = spot[i] * n1 - strike[i] * math.exp(-rate * years[i]) * n2


@cuda.jit
def gcd_euclid(xs, ys, out):
    i = cuda.grid(1)
    if i < out.size:
        a, b = xs[i], ys[i]
        while b != 0:
            a, b = b, a % b
        out[i] = a


@cuda.jit
def gcd_binary(xs, ys, out):
    i = cuda.grid(1)
    if i < out.size:
        a, b, twos = xs[i], ys[i], 0
        while a != b:
            if a & 1 == 0 and b & 1 == 0:
                a, b, twos = a >> 1, b >> 1, twos + 1
            elif a & 1 == 0:
                a >>= 1
            elif b & 1 == 0:
                b >>= 1
            else:
                a, b = abs(a - b), min(a, b)
        out[i] = a << twos


def contracts(rng: np.random.Generator, size: int) -> tuple:
    spot, strike, years = rng.random((3, size), np.float32)
    return 25 * spot + 5, 50 * strike + 1, 5 * years + 0.25, np.zeros(size, np.float32)


def call_prices(
    spot: np.ndarray, strike: np.ndarray, years: np.ndarray, _: np.ndarray
) -> np.ndarray:
    normal = np.vectorize(lambda d: math.erfc(-d / math.sqrt(2)) / 2)
    spread = VOLATILITY * np.sqrt(years)
    d1 = (np.log(spot / strike) + RATE * years) / spread + spread / 2
    return spot * normal(d1) - strike * np.exp(-RATE * years) * normal(d1 - spread)


OPTIONS = Job(
    "options", contracts, call_prices, 10_000_000, 1000, slow_reference=True, tolerance=1e-5
)
GCD = Job(
    "gcd",
    lambda rng, size: (*rng.integers(1, 2**30, (2, size), np.int32), np.zeros(size, np.int32)),
    lambda xs, ys, _: np.gcd(xs, ys),
    size=4_000_000,
    small_size=300,
)
CASES = [
    Case("options_float64", OPTIONS, options_float64, per_item()),
    Case("options_float32", OPTIONS, options_float32, per_item()),
    Case("gcd_euclid", GCD, gcd_euclid, per_item()),
    Case("gcd_binary", GCD, gcd_binary, per_item()),
]
