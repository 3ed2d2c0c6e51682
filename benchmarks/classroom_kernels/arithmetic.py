"""Kernels that mostly compute: accidental float64, and branches that split a warp."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell, per_item
from gpulab import cuda

MAX_TURNS = 256
ROUNDS = 100


@cuda.jit
def mandelbrot_float32(xs, ys, out):
    column, row = cuda.grid(2)
    cx, cy = xs[column], ys[row]
    x = y = float32(0)
    turns = 0
    while turns < MAX_TURNS and x * x + y * y <= float32(4):
        x, y = x * x - y * y + cx, float32(2) * x * y + cy
        turns += 1
    out[row, column] = turns


@cuda.jit
def mandelbrot_float64(xs, ys, out):
    column, row = cuda.grid(2)
    cx, cy = xs[column], ys[row]
    x = y = 0.0
    turns = 0
    while turns < MAX_TURNS and x * x + y * y <= 4.0:
        x, y = x * x - y * y + cx, 2.0 * x * y + cy
        turns += 1
    out[row, column] = turns


@cuda.jit(device=True)
def settle(value, odd):
    if odd:
        for _ in range(ROUNDS):
            value = math.sqrt(value + float32(1))
    else:
        for _ in range(ROUNDS):
            value = math.cos(value)
    return value


@cuda.jit
def branch_by_lane(x, out):
    i = cuda.grid(1)
    out[i] = settle(x[i], i % 2 == 1)


@cuda.jit
def branch_by_warp(x, out):
    """Of two warps, one takes the even items and the other the odd."""
    thread = cuda.grid(1)
    i = thread // 64 * 64 + thread % 32 * 2 + thread // 32 % 2
    out[i] = settle(x[i], i % 2 == 1)


def plane(_: np.random.Generator, side: int) -> tuple:
    xs, ys = np.linspace(-2, 1, side, dtype="f4"), np.linspace(-1.5, 1.5, side, dtype="f4")
    return xs, ys, np.zeros((side, side), np.int32)


def escape_turns(xs: np.ndarray, ys: np.ndarray, out: np.ndarray) -> np.ndarray:
    c = xs + 1j * ys[:, None].astype(float)
    z, turns = np.zeros_like(c), np.zeros_like(out)
    for _ in range(MAX_TURNS):
        inside = abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        turns += inside
    return turns


def settled(x: np.ndarray, _out: np.ndarray) -> np.ndarray:
    even, odd = x[::2], x[1::2]
    for _ in range(ROUNDS):
        even, odd = np.cos(even), np.sqrt(odd + 1)
    return np.column_stack((even, odd)).ravel()


MANDELBROT = Job("mandelbrot", plane, escape_turns, 2048, 32, slow_reference=True, outliers=0.01)
BRANCH = Job(
    "branch",
    lambda rng, size: (rng.random(size, np.float32), np.zeros(size, np.float32)),
    settled,
    size=2**21,
    small_size=512,
    tolerance=1e-5,
)
CASES = [
    Case("mandelbrot_float32", MANDELBROT, mandelbrot_float32, per_cell(16, 16)),
    Case("mandelbrot_float64", MANDELBROT, mandelbrot_float64, per_cell(16, 16)),
    Case("branch_by_lane", BRANCH, branch_by_lane, per_item()),
    Case("branch_by_warp", BRANCH, branch_by_warp, per_item()),
]
