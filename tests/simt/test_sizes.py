"""Long loops, long source and repeated launches: the short cuts change no result and no verdict."""

import numpy as np
import pytest

from gpulab import RaceError, cuda, simt
from tests.simt.snippets import floats, function, kernel

pytestmark = pytest.mark.filterwarnings("ignore:.*(Host array|Grid size|NumPy array)")


def test_one_thread_may_sum_a_million_items(device):
    @cuda.jit
    def made(x, out):
        if cuda.grid(1) == 0:
            total = 0.0
            for i in range(x.size):
                total += x[i]
            out[0] = total

    out = np.zeros(1)
    made[2, 32](np.ones(1_000_000), out)
    assert out[0] == 1_000_000


def test_a_sum_of_700_terms_compiles():
    out, terms = np.zeros(1), " + ".join(f"x[{k}]" for k in range(700))
    simt.run(kernel(f"out[0] = {terms}", "x, out"), 1, 1, (np.ones(700), out))
    assert out[0] == 700


def test_nested_loops_do_not_double_the_work_of_compiling():
    """With 18 levels, that would take an hour."""
    body = ["s18 = x[0]"]
    for k in reversed(range(18)):
        inside = [f" {line}" for line in [*body, f"s{k} += s{k + 1}"]]
        body = [f"s{k} = 0", f"for i{k} in range(x.size):", *inside]
    x = np.full(1, 7.5)
    simt.run(kernel("\n".join([*body, "x[0] = 2 * s0"])), 1, 1, (x,))
    assert x[0] == 15


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(len(x)):\n y[i] = x[-1 - i] / 3",
        "for i in range(1, len(x), 3):\n if x[i] > 0.5:\n  y[i] = y[i - 1] + x[i]",
        "a = x.reshape(30, 30)\nfor i in range(30):\n for j in range(i):\n  y[i * j] += a[j, i]",
        "i = 0\nwhile y[i] < 1 and i < 800:\n i += 1\n y[i] = x[i]",
    ],
)
def test_a_long_loop_on_one_thread_does_what_python_does(body):
    x, y, expected = floats(900).astype(float), floats(900), floats(900)
    function(body, "x, y")(x, expected)
    outcome = simt.run(kernel(body, "x, y"), 1, 1, (x, y))
    np.testing.assert_array_equal(y, expected)
    written = np.concatenate([np.arange(*run // 4) for run in outcome.writes[1]])
    assert set(np.flatnonzero(y != floats(900))) <= set(written)


def test_a_long_loop_on_one_thread_has_an_exact_footprint():
    made = kernel("for i in range(0, 900, 2):\n y[i // 2] = x[i]", "x, y")
    outcome = simt.run(made, 1, 1, (floats(900), floats(900)))
    assert outcome.writes[1].tolist() == [[0, 1800]]
    assert outcome.reads[0].tolist() == [[8 * k, 8 * k + 4] for k in range(450)]


def test_a_long_loop_is_checked_to_its_end():
    with pytest.raises(simt.OutOfBoundsError, match="index 900 of x"):
        simt.run(kernel("for i in range(950):\n x[i] = 0"), 1, 1, (floats(900),))
    (flag,) = simt.run(kernel("for i in range(950):\n x[899 - i] = 0"), 1, 1, (floats(900),)).flags
    assert flag.kind == "negative_index"
    body = "if cuda.grid(1):\n x[800] = 1\nelse:\n for i in range(900):\n  v = x[i]"
    with pytest.raises(RaceError, match=r"x\[800\]"):
        simt.run(kernel(body), 1, 2, (floats(900),))


def test_the_footprint_of_a_loop_along_rows_is_exact():
    made = kernel("i = 2 * cuda.grid(1)\nfor k in range(9, 2, -1):\n v = x[i, k]")
    outcome = simt.run(made, 20, 4, (floats(160, 10),))
    assert outcome.reads[0].tolist() == [[80 * row + 12, 80 * row + 40] for row in range(80)]


def test_a_loop_on_a_threads_own_item_still_races_with_a_neighbours_read():
    body = """
        i = cuda.grid(1)
        for k in range(2):
            x[i] += 1
            if k == 0:
                cuda.syncthreads()
        v = x[i ^ 32]
    """
    with pytest.raises(RaceError):
        simt.run(kernel(body), 1, 64, (floats(64),))


def test_a_repeated_launch_gives_the_same_result_and_outcome():
    made = kernel("i = cuda.grid(1)\nif 0 < i < n:\n y[i] = x[i - 1]", "n, x, y")
    x, first, second = floats(9000), np.zeros(9000), np.zeros(9000)
    outcome = simt.run(made, 100, 100, (8000, x, first))
    second[:], first[:] = first, 0
    assert simt.run(made, 100, 100, (8000, x, first)) is outcome
    np.testing.assert_array_equal(first, second)


def test_a_repeated_launch_is_counted_again_if_it_branches_on_data():
    made = kernel("i = cuda.grid(1)\nv = x[i]\nwhile v > 1:\n v *= float32(0.5)\nx[i] = v")
    launches = (simt.run(made, 1, 32, (np.full(32, v, np.float32),)) for v in (2, 2**10, 2**10))
    first, second, third = (outcome.work.float32_ops for outcome in launches)
    assert first < second == third


def test_a_repeated_launch_is_checked_again_if_a_barrier_depends_on_data():
    made = kernel(
        "t = cuda.grid(1)\ny[t] = t\nif x[0]:\n cuda.syncthreads()\nv = y[63 - t]", "x, y"
    )
    x, y = np.ones(1), np.zeros(64)
    simt.run(made, 1, 64, (x, y))
    x[0] = 0
    with pytest.raises(RaceError):
        simt.run(made, 1, 64, (x, y))


def test_a_repeated_launch_is_checked_again_if_a_number_or_an_overlap_differs():
    made = kernel("i = cuda.grid(1)\ny[i // n] = x[i + 1]", "n, x, y")
    x, y = floats(128), floats(128)
    simt.run(made, 1, 64, (1, x, y))
    for args in [(2, x, y), (1, x, x)]:
        with pytest.raises(RaceError):
            simt.run(made, 1, 64, args)


@pytest.mark.parametrize(
    "body",
    ["y[i * x[i]] = i", "y[0] = x[i]", "if x[i] == 0:\n y[0] = i", "y[i if x[i] else 0] = i"],
)
def test_a_repeated_launch_is_checked_again_if_its_data_matters(body):
    made = kernel(f"i = cuda.grid(1)\n{body}", "x, y")
    x, y = np.ones(64, int), np.zeros(64)
    simt.run(made, 1, 64, (x, y))
    x[5:9] = 0
    with pytest.raises(RaceError):
        simt.run(made, 1, 64, (x, y))


@cuda.jit
def skips_in_a_branch(out):
    i = cuda.grid(1)
    if i == 0:
        chosen = 5.0
    out[i] = chosen


@cuda.jit
def skips_in_a_loop(out):
    i = cuda.grid(1)
    for _ in range(1 - i):
        chosen = 5.0
    out[i] = chosen


@cuda.jit
def skips_a_tuple(out):
    i = cuda.grid(1)
    if i == 0:
        chosen = 5.0, 6.0
    out[i] = chosen[0]


@pytest.mark.parametrize("made", [skips_in_a_branch, skips_in_a_loop, skips_a_tuple])
def test_a_thread_that_skips_an_assignment_gets_zero_and_not_another_threads_value(device, made):
    out = np.full(4, -1.0)
    made[1, 4](out)
    assert out.tolist() == [5, 0, 0, 0]
