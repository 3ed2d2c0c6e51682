"""What a launch reports to the virtual GPU: the bytes it touched, and its work."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from gpulab import KernelError, simt
from tests.simt.snippets import floats, integers, kernel

SAXPY = "i = cuda.grid(1)\nif i < y.size:\n y[i] = a * x[i] + y[i]"
LOOPS = {
    "for": "for _ in range(turns):\n v = v * float32(0.5) + float32(1)",
    "while": "k = 0\nwhile k < turns:\n v = v * float32(0.5) + float32(1)\n k += 1",
    "countdown": "while turns >= 1:\n turns = turns - 1\n v = v * float32(0.5) + float32(1)",
}


def aligned(count, dtype=np.float32):
    room = np.zeros(count * np.dtype(dtype).itemsize + 256, np.uint8)
    return np.ndarray(count, dtype, room, -room.ctypes.data % 256)


def spans(footprints):
    return {position: runs.tolist() for position, runs in footprints.items()}


def test_a_kernel_given_an_offset_touches_only_its_part():
    made = kernel("i = start + cuda.grid(1)\ny[i] = x[i]", "x, start, y, unused")
    outcome = simt.run(made, 1000, 256, (floats(300_000), 100, floats(300_000), floats(4)))
    assert spans(outcome.reads) == {0: [[400, 400 + 4 * 256_000]]}
    assert spans(outcome.writes) == {2: [[400, 400 + 4 * 256_000]]}


def test_footprints_count_bytes_from_each_arguments_first_item():
    x = floats(16)
    outcome = simt.run(kernel("i = cuda.grid(1)\nb[i] = a[i]", "a, b"), 1, 2, (x[8::2], x[3::-1]))
    assert spans(outcome.reads) == {0: [[0, 4], [8, 12]]}
    assert spans(outcome.writes) == {1: [[-4, 4]]}


def test_a_scattered_footprint_is_exact():
    places = integers(2_000_000, 400_000)
    made = kernel("cuda.atomic.add(x, places[cuda.grid(1)], 1)", "x, places")
    x = np.zeros(2_000_000, np.int32)
    outcome = simt.run(made, 1000, 400, (x, places))
    edges = np.flatnonzero(np.diff(x > 0, prepend=False, append=False)).reshape(-1, 2)
    np.testing.assert_array_equal(outcome.updates[0], 4 * edges)
    assert (list(outcome.reads), outcome.writes) == ([1], {})


def test_the_work_of_saxpy():
    count = 1 << 20
    args = np.float32(2), aligned(count), aligned(count)
    work = simt.run(kernel(SAXPY, "a, x, y"), count // 256, 256, args).work
    warps = count // 32
    assert (work.blocks, work.block_threads, work.memory_bytes) == (4096, 256, 12 * count)
    assert (work.global_requests, work.global_sectors) == (3 * warps, 12 * warps)
    assert (work.float32_ops, work.float64_ops, work.special_ops) == (warps, 0, 0)


def test_idle_blocks_add_no_traffic():
    work = simt.run(kernel(SAXPY, "a, x, y"), 8192, 256, (2.0, aligned(100), aligned(100))).work
    assert (work.global_requests, work.float64_ops) == (12, 4)


def test_a_table_that_every_block_reads_counts_once():
    made = kernel("y[cuda.grid(1)] = table[cuda.threadIdx.x]", "table, y")
    work = simt.run(made, 1000, 64, (aligned(1 << 20), aligned(64_000))).work
    assert work.memory_bytes == 4 * (64 + 64_000)


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_dry_run_prices_a_long_loop_without_running_it(loop):
    made = kernel(f"i = cuda.grid(1)\nv = x[i]\n{loop}\nx[i] = v", "x, turns")
    real, dry = (simt.run(made, 50, 64, (aligned(3200), 500), dry_run=d) for d in (False, True))
    assert dry.work == real.work
    assert dry.work.float32_ops == 100 * 500
    outcome = simt.run(made, 50, 64, (aligned(3200), 10**12), dry_run=True)
    assert outcome.work.float32_ops == pytest.approx(100 * 10**12)
    assert outcome.writes[0][[0, -1]].tolist() == [[0, 256], [12_544, 12_800]]


@pytest.mark.parametrize(
    "top", ["while k < turns and v < 9:", "while k < turns:\n if v > 9:\n  break"]
)
def test_a_dry_run_follows_a_loop_that_data_might_end_as_far_as_its_counter(top):
    body = f"v, k = x[0], 0\n{top}\n v = v * float32(0.5) + float32(1)\n k += 1\nx[0] = v"
    made = kernel(body, "x, turns")
    real, dry = (simt.run(made, 1, 1, (aligned(1), 1000), dry_run=d).work for d in (False, True))
    assert dry.float32_ops == pytest.approx(real.float32_ops, rel=0.01)
    long = simt.run(made, 1, 1, (aligned(1), 10**9), dry_run=True).work
    assert long.float32_ops == pytest.approx(10**6 * real.float32_ops, rel=0.01)


def test_a_dry_run_scales_a_grid_stride_loop_over_a_huge_array():
    x = np.zeros(1 << 28, np.float32)
    x.flags.writeable = False
    made = kernel("for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):\n x[i] += 1")
    work = simt.run(made, 2, 256, (x,), dry_run=True).work
    assert work.global_requests == 2 * x.size / 32
    assert work.memory_bytes == pytest.approx(2 * x.nbytes, rel=0.01)


def test_sampled_work_is_near_the_exact_count():
    body = "col, row = cuda.grid(2)\nif row < 300 and col < 500:\n y[col, row] = x[row, col]"
    launch = kernel(body, "x, y"), (32, 38), (16, 8)
    args = aligned(150_000).reshape(300, 500), aligned(150_000).reshape(500, 300)
    sampled, exact = simt.run(*launch, args).work, simt.inspect_kernel(*launch, *args).work
    # The few idle warps lie along one edge, so their number is judged against all the warps.
    assert sampled.idle_warps == pytest.approx(exact.idle_warps, abs=0.05 * 32 * 38 * 4)
    for field in (each for each in dataclasses.fields(exact) if each.name != "idle_warps"):
        expected = pytest.approx(getattr(exact, field.name), rel=0.15)
        assert getattr(sampled, field.name) == expected, field.name


def test_a_dry_run_finds_a_missing_guard():
    with pytest.raises(KernelError, match="of block 999 uses index 255999"):
        simt.run(kernel("x[cuda.grid(1)] = 0"), 1000, 256, (floats(255_999),), dry_run=True)


@pytest.mark.parametrize(
    "body",
    [
        "y[int(x[0]) - 100] = 1",
        "if x[0] == 0:\n y[100] = 1",
        "if x[0] != 0:\n return\ny[0] = 1",
        "j = 0\nif x[0] != 0:\n j = 1\ny[j] = 1",
        "j = 0\nfor _ in range(1000):\n j += 1\ny[j - 1000] = 1",
        "for k in range(4):\n if x[0] != 0:\n  break\n y[k] = 1",
        "n = x[0]\nwhile n != 1:\n n = n / 2\n y[0] = 1",
        "y[0 if x[0] else 1] = 1",
    ],
)
def test_a_dry_run_concludes_nothing_from_data_it_does_not_have(body):
    made = kernel(f"v = x[0]\n{body}", "x, y")
    outcome = simt.run(made, 1, 1, (np.zeros(1), np.zeros(4)), dry_run=True)
    assert spans(outcome.reads) == {0: [[0, 8]]}
    assert outcome.writes == {}


def test_a_dry_run_is_sure_again_after_a_branch_on_data():
    made = kernel("v = x[0]\nif v < 0:\n v = 0\ny[1] = v", "x, y")
    outcome = simt.run(made, 1, 1, (np.zeros(1), np.zeros(4)), dry_run=True)
    assert spans(outcome.writes) == {1: [[8, 16]]}


def test_globals_are_frozen_at_the_first_launch():
    table = np.ones(1)
    made, x = kernel("x[0] = SCALE * TABLE[0]", SCALE=2, TABLE=table), np.zeros(1)
    simt.run(made, 1, 1, (x,))
    made.py_func.__globals__["SCALE"], table[0] = 3, 5
    simt.run(made, 1, 1, (x,))
    assert x[0] == 2


def test_importing_loads_no_gpu_library():
    code = "import sys, gpulab.simt; sys.exit(bool({'numba', 'cupy', 'scipy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
