"""What the virtual GPU takes the real compiler to make of a kernel.

The real counts beside the cases are those of `benchmarks/sass.py`.
"""

import math

import numpy as np
import pytest

import gpulab
from gpulab import cuda, simt
from gpulab.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32


def kernel(body, **options):
    names = {"cuda": cuda, "math": math, "np": np, "draw": xoroshiro128p_uniform_float32}
    names["WEIGHTS"] = np.ones((9, 9), np.float32)
    lines = ["def probe(x, n, out):", "i = cuda.grid(1)", *body.split("\n")]
    exec("\n ".join(lines), names)
    return cuda.jit(**options)(names["probe"])


def work(body, n=0, x=None, **options):
    x = np.ones(1024, np.float32) if x is None else x
    args = x, n, np.zeros(1024, np.float32)
    return simt.run(kernel(body, **options), 1, 32, args, dry_run=True).work


WHILE = "t = x[0]\n{}\nwhile {}:\n  t += x[k] * out[k]\n  k {}= 1\nout[i] = t"


@pytest.mark.parametrize(
    ("body", "real"),
    [
        ("t = np.float32(0)\nfor k in range(n):\n  t += x[k]\nout[i] = t", 21.25),
        ("t, k = np.float32(0), 0\nwhile k < n:\n  t += x[k + i]\n  k += 1\nout[i] = t", 12.4),
        (WHILE.format("k = 0", "k < n", "+"), 5.8),
        (WHILE.format("k = i", "k < n + i", "+"), 18.8),
        (WHILE.format("k = n", "k >= 0", "-"), 18.8),
        ("for k in range(n):\n  out[i] += x[k]", 22.25),
        ("for k in range(n):\n  out[i] = out[i] * np.float32(0.5) + np.float32(1)", 6.5),
    ],
)
def test_an_iteration_issues_about_what_the_compiled_one_does(body, real):
    assert (work(body, 16).instructions - work(body, 8).instructions) / 8 == pytest.approx(
        real, rel=0.15
    )


@pytest.mark.parametrize(
    ("dear", "cheap"),
    [
        ("if i < 9: out[i] = x[i + 1] + x[i + 2]", "if i > 0: out[i] = x[i + 1] + x[i + 2]"),
        ("out[0] = (i * i + n) % 7", "out[0] = ((i * i + n) & 0xFFFFFFFF) % 7"),
        ("for k in range(n): i += x[k]", "for k in range(64): i += x[k]"),
    ],
)
def test_what_the_compiler_knows_saves_instructions(dear, cheap):
    assert work(cheap, 64).issued_ops < work(dear, 64).issued_ops / 1.5


@pytest.mark.parametrize(("bound", "unrolled"), [("k < 12", True), ("k <= 999", False)])
def test_a_while_loop_of_known_length_is_unrolled_if_it_is_short(bound, unrolled):
    assert (work(WHILE.format("k = 0", bound, "+")).jumps == 0) == unrolled


@pytest.mark.parametrize(("side", "unrolled"), [(1, True), (2, False), (4, False)])
def test_inner_loops_and_local_arrays_do_not_keep_a_short_loop_from_unrolling(side, unrolled):
    body = f"""tile = cuda.shared.array((64, 64), np.float32)
sums, held = cuda.local.array(({side}, {side}), np.float32), cuda.local.array({side}, np.float32)
for k in range(16):
  for b in range({side}):
    held[b] = tile[k, i + b * 16]
  for a in range({side}):
    item = tile[i + a * 16, k]
    for b in range({side}):
      sums[a, b] += item * held[b]"""
    launch = kernel(body), 1, 16, (0, 0, 0)
    assert (simt.run(*launch, dry_run=True).work.jumps == 0) == unrolled


def test_fastmath_shortens_math_functions():
    body = "out[0] = math.sin(x[0]) / math.log(x[1])"
    assert work(body, fastmath=True).issued_ops < work(body).issued_ops / 4


def test_a_generators_state_stays_in_registers_unless_the_loop_stores_elsewhere():
    states = np.ones(32, xoroshiro128p_dtype)
    summed = work("t = 0.0\nfor k in range(n):\n  t += draw(x, i)\nout[i] = t", 20, states)
    stored = work("for k in range(n):\n  out[k * 32 + i] = draw(x, i)", 20, states)
    assert (summed.global_requests, summed.issued_requests) == (81, 9)
    assert stored.issued_requests == stored.global_requests == 100


def test_the_copies_of_an_unrolled_loop_share_their_loads():
    body = "t = 0\nfor a in range(4):\n  for b in range(4):\n    t += x[i + a] * x[4 * i + b]\n"
    shared, stored = work(body + "out[i] = t"), work(body + "    out[i] = t")
    assert (shared.global_requests, shared.issued_requests) == (33, 9)
    assert stored.issued_requests == stored.global_requests


HOARD = """kept = cuda.local.array((8, 8), np.float32)
for row in range(8):
  for k in range(8):
    kept[row, k] = x[8 * row + k]
out[0] = kept[{}, 0]"""


@pytest.mark.parametrize(
    ("row", "options", "least", "most"),
    [
        ("0", {}, 65, 96),
        ("0", {"max_registers": 40}, 40, 40),
        ("0", {"launch_bounds": (256, 6)}, 40, 40),
        ("0", {"launch_bounds": 1024}, 64, 64),
        ("n", {}, 12, 32),
    ],
)
def test_a_local_array_fills_registers_if_its_indices_are_constants(row, options, least, most):
    assert least <= work(HOARD.format(row), **options).registers <= most


def test_a_limit_by_registers_is_said_to_be_a_guess(virtual):
    with gpulab.trace(dry_run=True):
        x = cuda.device_array(1024, np.float32)
        report = gpulab.inspect_kernel(kernel(HOARD.format(0)), 10_000, 256, x, 0, x)
    assert report.occupancy.limited_by == "registers"
    assert "registers is a guess" in report.guesses[-1]


@pytest.mark.parametrize(("side", "unrolled"), [(5, True), (9, False)])
def test_a_nest_is_unrolled_only_if_all_its_copies_are_short(side, unrolled):
    """In a copy, an index into a constant array is known, and so needs no read."""
    nest = f"for j in range({side}):\n  for k in range({side}):\n    t += w[j, k] * x[i + j + k]"
    counts = work(f"t, w = 0, cuda.const.array_like(WEIGHTS)\n{nest}\nout[i] = t")
    assert counts.held_reads == side**2 * unrolled


def test_a_known_counters_remainder_by_a_power_of_two_is_a_mask():
    def a_turn(bound, term):
        return work(f"for k in range({bound}):\n  i ^= {term}", 1000).issued_ops / 1000

    assert a_turn(1000, "k % 2") - a_turn(1000, "k") <= 1
    assert a_turn("n", "k % 2") - a_turn("n", "k") > 8


def test_judging_a_nests_size_adds_nothing_to_its_counts():
    nest = (
        "w = 2\nfor a in range(2):\n  for b in range({}):\n    for c in range(int(w * 1.5)): pass"
    )
    assert work(nest.format(3)).float64_ops == work(nest.format("n"), 3).float64_ops
