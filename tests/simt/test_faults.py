"""Faults that show only as threads run, the work budget, and flags."""

import numpy as np
import pytest
from numba import cuda

from gpulab import GpuLabError, KernelError, simt
from gpulab.simt.numba import names
from gpulab.simt.runtime import budget
from tests.simt.snippets import floats, kernel


@cuda.jit(device=True)
def count_down(n):
    if n == 0:
        return 0
    return 1 + count_down(n - 1)


def launch(body, *args, grid=2, block=32):
    made = kernel(f"i = cuda.grid(1)\n{body}", count_down=count_down)
    return simt.run(made, grid, block, args or (floats(64),))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[i + 5] = 0", "thread 27 of block 1 uses index 64 of x, .* the size is 64"),
        ("v = x[i - 65]", "thread 0 of block 0 uses index -65"),
        ("v = x[uint64(i) - uint64(1)]", "index 18446744073709551615"),
        ("v = x[:10][i]", "thread 10 of block 0 .* the size is 10"),
        ("v = x[i:][3]", "thread 29 of block 1 .* the size is 3"),
        ("v = x.reshape(8, 8)[0, i]", "index 8 along axis 1"),
        ("cuda.atomic.add(x, 2 * i, 1)", "thread 0 of block 1 uses index 64 of x"),
        ("cuda.local.array(4, int32)[i] = 0", "thread 4 of block 0"),
        ("cuda.shared.array(0, int32)[i] = 0", "the size is 0"),
        ("v = (1, 2, 3)[i]", "thread 3 of block 0 indexes past the 3 items"),
        ("for _ in range(0, 5, i): pass", "thread 0 of block 0 .* step of 0"),
        ("v = x.reshape(5, 5)", "another size"),
        ("v = x[::2].reshape(4, 8)", "not contiguous"),
        ("v = x[1:63].view(np.float64)", "not a multiple"),
        ("v = cuda.shfl_sync(0xFFFF, i, 0)", "thread 16 of block 0 .* mask leaves it out"),
        ("assert i != 40", "thread 8 of block 1 fails an assert"),
        ("if i == 3: raise ValueError", "thread 3 of block 0 raises"),
    ],
)
def test_a_fault_names_thread_and_line(body, message):
    with pytest.raises(KernelError, match=f"(?s){message}.*line 3: "):
        launch(body)


def test_threads_are_named_by_their_indices():
    with pytest.raises(KernelError, match=r"thread \(0, 3\) of block \(0, 1\)"):
        launch("v = x[cuda.grid(2)[1]]", floats(7), grid=(2, 2), block=(4, 4))


@pytest.mark.parametrize(
    "body",
    [
        "v = i < 10 and x[i] > 0",
        "v = i >= 10 or x[i] > 0",
        "v = x[i] if i < 10 else 0",
        "v = 10 > i > x[i]",
        "while i < 10 and x[i] >= 0: i += 3",
        "if i > 1000: v = x[:0][0]",
    ],
)
def test_a_guard_keeps_threads_from_the_access(body):
    assert launch(body, floats(10)).flags == ()


def test_recursion_goes_deep_but_not_for_ever():
    x = floats(64)
    launch("x[i] = count_down(3 * i)", x)
    np.testing.assert_array_equal(x, 3 * np.arange(64))
    with pytest.raises(KernelError, match="thread 0 of block 0 is 256 calls deep in count_down"):
        launch("x[i] = count_down(i - 1)")


def test_local_memory_starts_as_nan():
    x = floats(64)
    launch("x[i] = cuda.local.array(2, float32)[1]", x)
    assert np.isnan(x).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while i < 64:\n x[i] += 1", "thread 0 of block 0 .*line 3"),
        ("while i == 40:\n for k in range(3):\n  x[i] += 1", "thread 8 of block 1 .*line 3"),
        ("for k in range(3):\n while True:\n  pass", "line 4"),
    ],
)
def test_an_endless_loop_is_named(body, message):
    with simt.work_budget(1e6), pytest.raises(KernelError, match=f"(?s){message}") as caught:
        launch(body)
    assert "gpulab.work_budget(10_000_000)" in str(caught.value)


def test_the_default_budget_stops_an_endless_loop():
    with pytest.raises(KernelError, match="work budget"):
        launch("while True:\n i += 1", grid=100_000, block=256)


@pytest.mark.parametrize(
    "top",
    [
        "for k in range(2000):",
        "for _ in range(2):\n for k in range(1000):",
        "k = 0\nwhile k < 2000:\n  k += 1",
    ],
)
def test_a_counted_loop_may_use_more_than_a_batchs_share(top):
    x = np.zeros(20 * 32)
    with simt.work_budget(1e6):
        launch(f"{top}\n  x[i] += 1\nwhile x[i] > 1990:\n x[i] -= 1", x, grid=20)
    assert (x == 1990).all()


@pytest.mark.parametrize(
    "body",
    [
        "for k in range(10**9):\n x[i] += 1",
        "for k in range(3):\n while k == 1:\n  x[i] += 1",
        "while True:\n for k in range(100):\n  x[i] += 1",
    ],
)
def test_a_loop_that_cannot_end_within_the_budget_is_stopped_early(body):
    x = np.zeros(64)
    with simt.work_budget(1e6), pytest.raises(simt.WorkBudgetError):
        launch(body, x)
    assert x[0] < 500


def test_a_launch_that_would_take_too_long_is_refused_after_its_sample():
    x = np.zeros(1)
    with pytest.raises(KernelError, match=r"would take about .*dry_run=True"):
        launch("cuda.atomic.add(x, 0, 1)", x, grid=2**31 - 1, block=1024)
    assert x[0] == 6 * 1024


def test_the_budget_lasts_for_its_block():
    with simt.work_budget(100), pytest.raises(KernelError, match="work budget"):
        launch("x[i] = 0")
    launch("x[i] = 0")


def test_a_heavy_launch_that_fits_its_budget_is_not_taken_for_an_endless_one():
    x = np.zeros(200 * 256, np.float32)
    body = "v = x[i]\nfor _ in range(100):\n v += float32(1)\nx[i] = v"
    with simt.work_budget(200_000):
        launch(body, x, grid=200, block=256)
    assert (x == 100).all()


def test_a_launchs_steps_grow_no_faster_than_its_work():
    def steps(iterations):
        body = f"v = x[i]\nfor _ in range({iterations}):\n v = abs(v) + 1\nx[i] = v"
        x = np.zeros(100 * 256, np.float32)
        with simt.work_budget(300_000), budget.total_budget(10**6):
            launch(body, x, grid=100, block=256)
            assert (x == iterations).all()
            return 10**6 - budget._left.get()

    assert steps(400) <= 20 * steps(20)


def test_an_endless_loop_in_a_later_block_of_a_heavy_launch_is_stopped_early():
    x = np.zeros(100 * 256)
    body = "for _ in range(100):\n x[i] += 1\nwhile i == 7 * 256:\n x[i] += 1"
    with simt.work_budget(2e6), pytest.raises(simt.WorkBudgetError, match="thread 0 of block 7"):
        launch(body, x, grid=100, block=256)
    assert x.max() < 2000


@pytest.mark.parametrize("steps", [0, -1, "many", float("nan")])
def test_a_budget_must_be_a_positive_number(steps):
    with pytest.raises(GpuLabError, match="positive number"), simt.work_budget(steps):
        pass


def test_an_index_that_wraps_is_flagged_unless_it_is_written_out():
    (flag,) = launch("v = x[-1]\nv = x[i - 1]").flags
    assert (flag.kind, flag.line.number) == ("negative_index", 4)
    assert "Thread 0 of block 0 uses index -1 of x, which wraps round to 63" in flag.message


@pytest.mark.parametrize(
    ("body", "dtype", "flagged"),
    [
        ("x[i] = 0.5 * x[i]", "f4", True),
        ("x[i] *= 2", "f4", True),
        ("x[i] = max(x[i], 0)", "f4", True),
        ("s = 0\nfor k in range(2): s += x[i]", "f4", True),
        ("x[i] = float32(0.5) * x[i] ** 2", "f4", False),
        ("x[i] = 0.5 if x[i] > 0.5 else 0", "f4", False),
        ("x[i] = float64(x[i]) * 0.5", "f4", False),
        ("x[i] = float32(i) * x[i]", "f8", False),
    ],
)
def test_accidental_float64_is_flagged(body, dtype, flagged):
    flags = launch(body, np.ones(64, dtype)).flags
    assert [flag.kind for flag in flags] == ["float64"] * flagged


def test_a_shuffle_from_a_lane_that_has_left_is_flagged():
    (flag,) = launch("if i < 20:\n v = cuda.shfl_down_sync(0xFFFFFFFF, i, 16)").flags
    assert flag.kind == "inactive_lane"
    assert "Thread 4 of block 0 shuffles from lane 20" in flag.message


def test_print_is_formatted_as_on_a_gpu(capsys):
    launch("if i < 2: print('at', i, float32(i / 2), i > 0, (i, 2))")
    assert capsys.readouterr().out == "at 0 0.000000 False (0, 2)\nat 1 0.500000 True (1, 2)\n"


def test_a_flood_of_print_is_cut_short(capsys):
    launch("print(i)", grid=1000, block=256)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10_001
    assert "dropped" in lines[-1]


@pytest.mark.parametrize(
    "use", [lambda: names.threadIdx.x, lambda: names.grid(1), lambda: 2 * names.warpsize]
)
def test_kernel_names_cannot_be_used_on_the_host(use):
    with pytest.raises(KernelError, match="only inside a kernel"):
        use()


def test_too_little_dynamic_shared_memory_points_at_the_launch():
    made = kernel("s = cuda.shared.array(0, float32)\ns[cuda.threadIdx.x] = 1")
    with pytest.raises(KernelError, match=r"size is 8\..* gives 32 bytes .* not items"):
        simt.run(made, 1, 32, (floats(1),), shared_bytes=32)
