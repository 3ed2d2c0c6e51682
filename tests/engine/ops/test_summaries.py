"""`Histogram`, `Stats` for each channel, and `Reduce` give NumPy's results, whatever the chunks."""

import collections
import operator
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulab
from gpulab import GpuLabError, ops
from tests.engine.strategies import anything, arrays, engine_settings, native, random_items

few = settings(anything, max_examples=40)
ends = st.one_of(st.integers(-300, 300), st.integers(-3000, 3000).map(lambda tenths: tenths / 10))


def check_histogram(x, bins, limits, **chosen):
    counts, edges = gpulab.process(x, ops.Histogram(bins, limits), **chosen).value
    expected = np.histogram(native(x), bins, limits)
    np.testing.assert_array_equal(edges, expected[1], strict=True)
    np.testing.assert_array_equal(counts, expected[0], strict=True)


@few
@given(arrays("iuf"), st.integers(1, 40), ends, st.integers(20, 300), engine_settings)
def test_histogram(device, x, bins, low, width, chosen):
    check_histogram(x, bins, (low, low + width), **chosen)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("limits", [(-0.3, 0.7), np.float64([0.1, 2.3]), (1, 1)], ids=str)
def test_items_on_and_beside_each_edge_fall_where_numpy_puts_them(device, dtype, limits):
    edges = np.histogram_bin_edges(np.empty(0, dtype), 49, limits).astype(dtype)
    others = np.array([np.nan, np.inf, -np.inf, -0.0], dtype)
    x = np.concatenate([edges, np.nextafter(edges, 9), np.nextafter(edges, -9), others])
    check_histogram(x, 49, limits, chunk_size=199)


@pytest.mark.parametrize(
    "edges", [[0, 1, 1, 5, 100], [-np.inf, 0.1, np.inf], np.geomspace(1e-3, 50, 30)], ids=len
)
def test_uneven_bins(device, edges):
    x = np.random.default_rng(0).normal(0, 30, 999).round(1).astype("f4")
    check_histogram(np.append(x, np.float32([np.inf, np.nan, 1, 100])), edges, None, chunk_size=999)


@pytest.mark.parametrize("bins", [256, 8192, 8193])
def test_a_histogram_of_many_blocks_in_shared_bins_or_global_ones(device, bins):
    x = random_items(np.random.default_rng(0), np.dtype("i2"), 300_000)
    x[::3] = 7
    check_histogram(x, bins, (-30_000, 30_000), chunk_size="256KiB")


def test_timestamps_just_outside_the_range_are_left_out(device):
    first, last = 17 * 10**17, 18 * 10**17
    check_histogram(np.array([first - 1, first, last, last + 1]), 4, (first, last))


def test_a_histogram_of_flags(device):
    found = gpulab.process(np.arange(10) < 3, ops.Histogram(2, (0, 1))).value
    assert found.counts.tolist() == [7, 3]


@few
@given(
    st.sampled_from(["i2", "f4", "c8"]),
    st.sampled_from([(0, 2), (1, 1), (50, 3), (2, 9), (4, 5, 2)]),
    st.sampled_from("CF"),
    engine_settings,
)
def test_stats_for_each_channel(device, dtype, shape, order, chosen):
    x = np.asarray(random_items(np.random.default_rng(0), np.dtype(dtype), shape), order=order)
    check_channels(x, gpulab.process(x, ops.Stats(per_channel=True), **chosen).value)


@pytest.mark.parametrize("order", "CF")
def test_channels_that_take_many_blocks(device, order):
    x = np.asarray(np.random.default_rng(0).normal([0, 5, -9], 2, (40_001, 3)), "f4", order=order)
    check_channels(x, gpulab.process(x, ops.Stats(per_channel=True), chunk_size="200KiB").value)


def check_channels(x, summaries):
    for channel, found in zip(np.moveaxis(x, -1, 0), summaries, strict=True):
        wide = channel.astype(np.result_type(x, "f8"))
        assert (found.count, found.nan_count) == (wide.size, 0)
        assert found.sum == pytest.approx(wide.sum(), rel=1e-10)
        if wide.size:
            assert found.std == pytest.approx(wide.std(), rel=1e-12)
        if wide.size and x.dtype.kind != "c":
            assert (found.min, found.max) == (wide.min(), wide.max())


def test_channels_are_those_that_channel_chooses_among(device):
    def sums(x, **options):
        found = gpulab.process(x, ops.Stats(per_channel=True), **options).value
        return [(each.count, each.nan_count, each.sum) for each in found]

    x = np.float32([1, 10, 2, np.nan, 3, 30])
    assert sums(x) == [(6, 1, 46)]
    assert sums(x, channels=2) == [(3, 0, 6), (3, 1, 40)]
    assert sums(x, channels=2, channel=0) == [(3, 0, 6)]
    assert sums(x.reshape(3, 2), count=3) == [(2, 0, 3), (1, 0, 10)]


@few
@given(st.integers(0, 60), st.integers(1, 4), engine_settings)
def test_reduce_combines_whole_frames_in_order(device, rows, channels, chosen):
    """Its values are views of the chunk, which the next chunk overwrites."""
    x = np.arange(rows * channels, dtype=">i2").reshape(rows, channels)
    op = ops.Reduce(lambda x: x[::channels], lambda a, b: np.concatenate([a, b]))
    np.testing.assert_array_equal(gpulab.process(x, op, **chosen).value, x[:, 0])


def test_reduce_gives_combine_values_on_the_host(device):
    Ends = collections.namedtuple("Ends", "first last")

    def f(x):
        return {"ends": Ends(x[0], [x[-1:]]), "items": x.size}

    def combine(a, b):
        assert (type(b["ends"].first), type(b["ends"].last[0])) == (np.float32, np.ndarray)
        return {"ends": Ends(a["ends"].first, b["ends"].last), "items": a["items"] + b["items"]}

    found = gpulab.process(np.arange(99, dtype="f4"), ops.Reduce(f, combine), chunk_size=40).value
    assert found == {"ends": (0, [98]), "items": 99}


def test_reduce_keeps_only_its_running_value(virtual):
    alive, most = weakref.WeakSet(), []

    class Count:
        def __init__(self, n):
            self.n = n

    def combine(a, b):
        alive.update([a, b])
        most.append(len(alive))
        return Count(a.n + b.n)

    op = ops.Reduce(lambda x: Count(x.size), combine)
    assert gpulab.process(np.ones(50), op, chunk_size=8).value.n == 50
    assert max(most) == 2


@pytest.mark.parametrize(
    ("source", "op", "message"),
    [
        (np.ones(4, "c8"), ops.Histogram(2, (0, 1)), "complex"),
        (np.ones(4, "f2"), ops.Histogram(9999, (0, 1)), "float16.*fewer bins"),
        (np.ones(4, "f4"), ops.Histogram(2, (0, 1e300)), "float32.*another range"),
        (np.ones((2, 20_000)), ops.Stats(per_channel=True), "20,000 channels.*transpose"),
        (np.ones(4), ops.Reduce(print, operator.add), "f returned None"),
        (np.ones(4), ops.Reduce(np.sum, operator.add, frame=3), "1 left over.*count=3"),
    ],
)
def test_a_source_that_does_not_suit_is_refused(virtual, source, op, message):
    with pytest.raises(GpuLabError, match=message):
        gpulab.process(source, op)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ops.Histogram(10),
        lambda: ops.Histogram(0, (0, 1)),
        lambda: ops.Histogram("auto", (0, 1)),
        lambda: ops.Histogram(10**9, (0, 1)),
        lambda: ops.Histogram(10, (1, 0)),
        lambda: ops.Histogram(10, (0, np.inf)),
        lambda: ops.Histogram(10, (0, np.nan)),
        lambda: ops.Histogram(10, 5),
        lambda: ops.Histogram([1]),
        lambda: ops.Histogram([2, 1]),
        lambda: ops.Histogram([[1, 2], [3]]),
        lambda: ops.Histogram(np.array(5)),
        lambda: ops.Histogram([0, 2**60]),
        lambda: ops.Stats(per_channel=2),
        lambda: ops.Reduce(np.sum, abs),
        lambda: ops.Reduce(3, np.add),
    ],
)
def test_a_bad_op_is_refused_when_it_is_made(make):
    with pytest.raises(GpuLabError, match="Give"):
        make()


def test_a_sum_survives_chunks_that_cancel(device):
    x = np.array([1e300, 1, -1e300])
    assert gpulab.process(x, ops.Stats(), chunk_size=8, streams=3).value.sum == 1
