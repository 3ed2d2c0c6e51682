"""`Map` sees whole frames, and with `overlap` its neighbours too."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve

import gpulab
from gpulab import GpuLabError, GpuLabWarning, cuda, ops
from tests.engine.strategies import anything, engine_settings

few = settings(anything, max_examples=40)


@cuda.jit
def balance(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] * (1 + i % 3)


@pytest.mark.parametrize("form", ["array", "npy", "channels", "frame", "count", "fortran"])
def test_map_never_splits_a_frame_between_chunks(device, tmp_path, form):
    frames = np.ones((2000, 3), np.float32)
    np.save(tmp_path / "frames.npy", frames)
    source, frame, options = {
        "array": (frames, None, {}),
        "npy": (tmp_path / "frames.npy", None, {}),
        "channels": (frames.ravel(), None, {"channels": 3}),
        "frame": (frames.ravel(), 3, {}),
        "count": (frames, None, {"count": 5999}),
        "fortran": (frames.T, None, {}),
    }[form]
    result = gpulab.process(source, ops.Map(balance, frame=frame), chunk_size="4KiB", **options)
    expected = (frames * [1, 2, 3]).ravel()[: options.get("count")]
    np.testing.assert_array_equal(result.value.ravel("K"), expected)


@few
@given(st.integers(0, 50), st.integers(1, 3), st.integers(1, 7), st.booleans(), engine_settings)
def test_a_stencil_has_no_seams(device, rows, width, reach, swap, chosen):
    def stencil(flat):
        out, step = flat.copy(), reach * width
        out[step:] += 2 * flat[:-step]
        out[:-step] -= flat[step:]
        return out

    x = np.random.default_rng(0).integers(0, 999, (rows, width)).astype(">i4" if swap else "i4")
    order = "big" if swap else None
    result = gpulab.process(x, ops.Map(stencil, overlap=reach), out_byte_order=order, **chosen)
    np.testing.assert_array_equal(result.value, stencil(x.ravel()).reshape(x.shape))


@cuda.jit
def difference(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = x[i] - (x[i - 1] if i else 0)


@pytest.mark.parametrize("pinned", [False, True])
def test_a_kernel_gets_its_neighbours(device, pinned):
    allocate = device.allocate_pinned if pinned else device.allocate_pageable
    x, out = allocate(101, "f4"), allocate(101, "f4")
    x[:] = np.arange(101) ** 2
    gpulab.process(x, ops.Map(difference, overlap=1), out=out, chunk_size=40)
    np.testing.assert_array_equal(out, np.diff(x, prepend=0))


@pytest.mark.parametrize("chunk_items", [1, 4, 10, 31])
def test_no_chunk_is_shorter_than_the_filter(virtual, chunk_items):
    """np.convolve would give as many items as the filter has. Here it also widens the type."""
    x, taps = np.arange(31, dtype="i2"), np.arange(9.0)
    op = ops.Map(lambda x: np.convolve(x, taps, "same"), overlap=4)
    result = gpulab.process(x, op, chunk_size=2 * chunk_items).value
    np.testing.assert_array_equal(result, np.convolve(x, taps, "same"), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_a_filter_keeps_its_type_though_it_gives_float64_for_no_items(virtual, dtype):
    x, taps = np.arange(31).astype(dtype), np.ones(5, "f4")
    op = ops.Map(lambda x: fftconvolve(x, taps, "same"), overlap=2)
    result = gpulab.process(x, op, chunk_size=40).value
    np.testing.assert_allclose(result, fftconvolve(x, taps, "same"), 1e-4, strict=True)


@pytest.mark.parametrize("shape", [(9,), (3, 3)])
def test_the_type_of_a_result_does_not_depend_on_the_sources_shape(virtual, shape):
    result = gpulab.process(np.ones(shape, "f4"), ops.Map(lambda x: x == x.max())).value
    assert result.dtype == "f4"


@pytest.mark.parametrize("transposed", [False, True])
def test_a_row_that_cannot_fit_is_split_with_a_warning(virtual, transposed):
    x = np.arange(40_000.0).reshape(2, -1)
    x, small = x.T if transposed else x, {"memory_budget": "64KiB"}
    with pytest.warns(GpuLabWarning, match="parts of rows.*frame=1.*frame=20000"):
        result = gpulab.process(x, ops.Map(np.negative), **small)
    np.testing.assert_array_equal(result.value, -x)
    for needs_rows in ({"frame": 20_000}, {"overlap": 1}):
        with pytest.raises(GpuLabError, match="No chunk is small enough"):
            gpulab.process(x, ops.Map(np.negative, **needs_rows), **small)


@pytest.mark.filterwarnings("error")
def test_a_huge_row_is_split_unless_the_chunk_size_or_count_allows_for_it(virtual):
    op = ops.Map(np.negative)
    with gpulab.trace(dry_run=True):
        x, out = (cuda.pinned_array((2, 10**8), "f4") for _ in range(2))
        with pytest.warns(GpuLabWarning, match="parts of rows"):
            assert gpulab.process(x, op, out=out).plan.chunk_bytes <= 32 << 20
        assert gpulab.process(x, op, out=out, chunk_size="500MB").plan.chunk_items == 10**8
        assert gpulab.process(x, op, count=10).plan.chunk_items == 10


def test_a_chunk_has_its_overlap_and_nothing_past_the_ends(virtual):
    seen = []
    op = ops.Map(lambda x: seen.append((x[0], x[-1])) or x, "i8", frame=2, overlap=1)
    gpulab.process(np.arange(16), op, chunk_size=48)
    assert seen == [(0, 7), (4, 13), (10, 15)]


@pytest.mark.parametrize("setting", [{"frame": 0}, {"overlap": -1}, {"overlap": 0.5}], ids=str)
def test_a_bad_frame_or_overlap_is_refused(setting):
    with pytest.raises(GpuLabError, match=rf"{next(iter(setting))} is .*whole number"):
        ops.Map(abs, **setting)
