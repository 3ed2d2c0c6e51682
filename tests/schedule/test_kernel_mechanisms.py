"""Kernels whose time hangs on one mechanism each, beside what a card took for them."""

import math

import numpy as np
import pytest

from gpulab import cuda, experiments, simt
from gpulab.kernels.recursion import by_recursion
from gpulab.profiles import find_profile
from gpulab.schedule import caches
from gpulab.schedule.kernel_model import estimate
from gpulab.simt.runtime import locality
from gpulab.simt.runtime.traffic import ABSENT, Request
from gpulab.unbacked import UnbackedArray

H100, H200 = find_profile("h100"), find_profile("h200")
M = 2**20


def unbacked(*shape, dtype=np.float32):
    return UnbackedArray(shape, np.dtype(dtype), "C")


@cuda.jit(device=True)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work_of(body, grid, block, x, out, n=0, **options):
    names = {"cuda": cuda, "math": math, "np": np, "TAPS": np.ones(7, np.float32)}
    names |= {"TABLE": np.ones(16384, np.float32), "fibonacci": fibonacci}
    exec("\n ".join(["def probe(x, out, n):", "i = cuda.grid(1)", *body.split("\n")]), names)
    kernel = cuda.jit(**options)(names["probe"])
    return simt.run(kernel, grid, block, (x, out, n), dry_run=True).work


SIEVE = "for m in range(2 * i + 100, out.size, i + 50):\n  out[m] = 1"
POWER = """b, r, e = x[i], 1, 65537123
while e > 0:
  if e & 1: r = r * b % n
  b = b * b % n
  e >>= 1
out[i] = r"""
SINES = (
    "s = np.float32(0)\nfor k in range(1, 33):\n  s += math.sin(x[i] * np.float32(k))\nout[i] = s"
)
SWAP = """v, old = x[i], out[0]
for _ in range(100000):
  seen = cuda.atomic.cas(out, 0, old, old + v)
  if seen == old: break
  old = seen"""
FIELDS = """for k in range(3):
  x[i, k + 3] -= x[i, k] * n
  x[i, k] += x[i, k + 3] * n"""
BIG = np.broadcast_to(np.int64(987_654_321), M).copy()


@pytest.mark.parametrize(
    ("microseconds", "launch"),
    [
        pytest.param(3757, (SIEVE, 32, 64, 0, unbacked(4 * M, dtype="u1")), id="one long warp"),
        pytest.param(180, (POWER, 4096, 256, BIG, BIG, 1_000_000_007), id="wide remainders"),
        pytest.param(
            317, (SINES, 4096, 256, np.full(M, 5e5, "f4"), unbacked(M)), id="large angles"
        ),
        pytest.param(370, (SWAP, 16, 64, np.ones(1024, "i4"), np.zeros(1, "i4")), id="swap loop"),
        pytest.param(
            768,
            ("cuda.atomic.add(out, 0, x[i])", 4096, 256, BIG, np.zeros(1, "i8")),
            id="64-bit atomics",
        ),
        pytest.param(
            285,
            ("if x[i] >= 0: out[0] = 1", 65536, 256, unbacked(16 * M), unbacked(1)),
            id="one flag",
        ),
        pytest.param(
            40, (FIELDS, 8192, 256, unbacked(2 * M, 6), 0, np.float32(0.1)), id="merged stores"
        ),
        pytest.param(80, ("out[i] = 1", 131072, 256, 0, unbacked(32 * M)), id="only stores"),
    ],
)
def test_it_is_predicted_near_what_was_measured(microseconds, launch):
    assert 1 / 1.5 < estimate(work_of(*launch), H100).seconds * 1e6 / microseconds < 1.5


WHILE_MATMUL = """column, row = cuda.grid(2)
total, k = np.float32(0), 0
while k < x.shape[1]:
  total += x[row, k] * n[k, column]
  k += 1
out[row, column] = total"""
SWEEP = """position, best, k = x[i], np.float32(9), 0
while k < 4096:
  best = min(best, abs(TABLE[k] - position))
  k += 1
out[i] = best"""
HISTOGRAM = """bins, t = cuda.shared.array(256, np.int32), cuda.threadIdx.x
bins[t] = 0
cuda.syncthreads()
for k in range(i, x.size, cuda.gridsize(1)):
  cuda.atomic.add(bins, x[k], 1)
cuda.syncthreads()
cuda.atomic.add(out, t, bins[t])"""


@pytest.mark.parametrize(
    ("microseconds", "launch"),
    [
        pytest.param(
            426,
            (WHILE_MATMUL, (64, 64), (16, 16), *(unbacked(1024, 1024) for _ in range(3))),
            id="a while loop from 0",
        ),
        pytest.param(122, (SWEEP, 1024, 256, unbacked(M), unbacked(M)), id="a fixed sweep"),
        pytest.param(
            18.8,
            (HISTOGRAM, 1056, 256, unbacked(16 * M, dtype="u1"), unbacked(256, dtype="i4")),
            id="a shared histogram of one value",
        ),
        pytest.param(
            200,
            ("out[i] = fibonacci(x[i])", 256, 256, np.full(65536, 10), unbacked(65536, dtype="i8")),
            id="two recursive calls",
        ),
    ],
)
def test_it_is_predicted_near_what_an_h200_took(microseconds, launch):
    assert 1 / 1.3 < estimate(work_of(*launch), H200).seconds * 1e6 / microseconds < 1.3


def test_an_atomic_needs_a_pass_for_each_lane_that_wants_a_sectors_busiest_word():
    warp = [0] * 3 + [4] * 5 + [32] * 2 + [64] + [ABSENT] * 21
    request = Request("global", "atomic", 4, np.array([warp, [ABSENT] * 32]))
    assert locality.atomic_passes(request).tolist() == [5 + 2 + 1, 0]
    assert locality.swap_turns(request).tolist() == [5, 0]


def test_a_local_array_is_in_memory_unless_the_compiler_knows_its_indices():
    body = (
        "a = cuda.local.array(512, np.float32)\nfor k in range({}):\n  a[k] = x[i]\nout[i] = a[0]"
    )
    known, unknown = (
        work_of(body.format(end), 4096, 256, unbacked(M), unbacked(M), 256) for end in (8, "n")
    )
    assert (known.local_bytes, unknown.local_bytes) == (0, 1024)
    assert unknown.local_store_sectors == pytest.approx(256 * 4 * unknown.warps)
    assert estimate(unknown, H100).limits["memory"] > 0.9 * 1024 * M / H100.compute.memory_rate


def test_values_that_do_not_fit_in_registers_are_spilled_and_that_is_a_guess():
    body = """a = cuda.local.array(30, np.float32)
for k in range(n):
  for j in range(30): a[j] += x[k]
out[i] = a[0]"""
    free, capped = (
        estimate(work_of(body, 4096, 256, unbacked(M), unbacked(M), 4, max_registers=most), H100)
        for most in (255, 24)
    )
    assert capped.limits["cache"] > 10 * free.limits["cache"]
    assert ["spills" in "".join(each.guesses) for each in (free, capped)] == [False, True]


@pytest.mark.parametrize(
    ("body", "mean_turns"),
    [
        ("for k in range(4 * i, n):\n  out[i] += x[k]", 4096 - 4 * 496 / 2),
        ("for k in range(n):\n  if k >= 2048: out[i] += x[k]", 2048),
        ("for k in range(n):\n  if int(x[k]) >= i % 32 * 3: break\n  out[i] += x[k]", 93),
    ],
)
def test_a_sample_of_an_uneven_loop_counts_its_turns(body, mean_turns):
    x = np.arange(4096, dtype=np.float32)
    work = work_of(body, 2, 256, x, unbacked(512), 4096)
    assert work.float32_ops / work.warps == pytest.approx(mean_turns, rel=0.1)


def test_atomics_are_spread_over_the_lines_that_the_running_blocks_use():
    def spread(place, items):
        body = f"cuda.atomic.add(out, {place}, x[i])"
        (atomics,) = work_of(body, 16384, 256, unbacked(4 * M), unbacked(items)).float_atomics
        return atomics.spread_bytes

    assert spread("i // 2048", 2048) <= 1024 < 4096 <= spread("i // 16 % 2048", 2048)
    assert spread("i % 64 * 256", 16384) == pytest.approx(64 * 128, rel=0.5)


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        ("cuda.atomic.add(s, int(x[i]), 1)", 1),
        ("cuda.atomic.add(s, int(x[i]) + i % 2 * 32, 1)", 2),
        ("cuda.atomic.add(s, int(x[i]), 2)", 32),
        ("cuda.atomic.sub(s, int(x[i]), 1)", 32),
        ("out[i] = cuda.atomic.add(s, int(x[i]), 1)", 32),
    ],
)
def test_lanes_are_counted_at_once_if_they_only_add_1_to_a_shared_word(call, passes):
    work = work_of(
        f"s = cuda.shared.array(64, np.int32)\n{call}", 1, 32, np.zeros(32), unbacked(32)
    )
    assert work.shared_integer_atomics == passes


@pytest.mark.parametrize(("length", "guesses"), [(256, False), (512, True), (16384, True)])
def test_a_sweep_that_fills_the_constant_cache_is_a_guess(length, guesses):
    body = "s = np.float32(0)\nfor k in range(n):\n  s += TABLE[k]\nout[i] = s"
    work = work_of(body, 1024, 256, 0, unbacked(M), length)
    assert work.constant_bytes == 4 * length
    assert ("constant cache" in str(estimate(work, H100).guesses)) == guesses


@pytest.mark.parametrize(
    ("turns", "target", "guesses"), [(256, "x", True), (4, "x", False), (256, "out", False)]
)
def test_a_sample_of_a_loop_that_changes_what_it_tests_is_a_guess(turns, target, guesses):
    body = f"""for turn in range(n):
  k = 2 * i + turn % 2
  if x[k] > x[k + 1]:
    {target}[k], {target}[k + 1] = x[k + 1], x[k]
  cuda.syncthreads()"""
    x = np.random.default_rng(0).random(258, np.float32)
    work = work_of(body, 1, 128, x, unbacked(258), turns)
    assert ("data that it tests" in str(estimate(work, H100).guesses)) == guesses


def test_a_loop_over_a_constant_array_is_unrolled():
    body = "c = cuda.const.array_like(TAPS)\nfor k in range(c.size):\n  out[i] += c[k]"
    assert work_of(body, 1, 32, 0, unbacked(32)).jumps == 0


def test_warps_that_want_one_sector_all_wait_for_it():
    body = "s = np.float32(0)\nfor k in range(n):\n  s += x[k]\nout[i] = s"
    work = work_of(body, 8, 256, unbacked(4096), unbacked(2048), 4096)
    assert work.l2_load_sectors / work.blocks == pytest.approx(512, rel=0.01)
    assert work.l2_loads / work.warps == pytest.approx(512, rel=0.01)


def test_a_long_loop_is_unrolled_only_if_its_turns_fall_into_groups():
    body = "s = np.float32(0)\nfor k in range({}):\n  s += x[i + k] * x[k]\nout[i] = s"
    odd, even = (work_of(body.format(n), 1, 32, unbacked(64), unbacked(32)) for n in (31, 32))
    assert (odd.jumps > 0, even.jumps) == (True, 0)


def test_a_small_table_stays_in_l1_however_many_warps_look_in_it():
    body = "s = np.float32(0)\nfor k in range(n):\n  s += x[(i * i + k) * 40503 % x.size]"
    work = work_of(body + "\nout[i] = s", 4096, 256, unbacked(4093), unbacked(M), 64)
    assert work.scattered_lines
    assert caches.evicted_sectors(work, H100.gpu, 128 * 1024) == 0


def test_recursion_is_predicted_near_what_was_recorded(virtual):
    recorded = experiments.recursion(method="recursion", depth=12).row()["seconds"]
    items = unbacked(16 * M)
    work = simt.run(by_recursion, 65536, 256, (items, 12, unbacked(16 * M)), dry_run=True).work
    assert 1 / 2 < estimate(work, virtual.profile).seconds / recorded < 2
