"""Whatever the length, type, byte order and settings, the result is NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulab
from gpulab import ops
from gpulab.kernels.engine.items import ITEM_TYPES
from tests.engine.strategies import anything, arrays, engine_settings, native, random_items

forms = st.sampled_from(["raw", "npy", "array"])


def as_source(x, form, folder):
    if form == "array":
        return x, {}
    if form == "npy":
        np.save(folder / "x.npy", x)
        return folder / "x.npy", {}
    x.tofile(folder / "x.bin")
    return folder / "x.bin", {"dtype": x.dtype, "raw": True}


@anything
@given(arrays(), forms, engine_settings)
def test_load(device, tmp_path, x, form, chosen):
    source, options = as_source(x, form, tmp_path)
    loaded = gpulab.load(source, **options, **chosen)
    np.testing.assert_array_equal(loaded.get(), native(x), strict=True)


@anything
@given(arrays(), forms, engine_settings, st.sampled_from("<>"))
def test_copy_to_a_file(device, tmp_path, x, form, chosen, order):
    source, options = as_source(x, form, tmp_path)
    out = tmp_path / "out.bin"
    gpulab.process(source, ops.Copy(), out=out, out_byte_order=order, **options, **chosen)
    assert out.read_bytes() == x.astype(x.dtype.newbyteorder(order)).tobytes()
    out.unlink()


@anything
@given(arrays(), forms, engine_settings)
def test_axpb(device, tmp_path, x, form, chosen):
    source, options = as_source(x, form, tmp_path)
    result = gpulab.process(source, ops.Axpb(0.3, -7), **options, **chosen)
    np.testing.assert_array_equal(result.value, 0.3 * native(x) - 7, strict=True)


@anything
@given(arrays(), st.sampled_from(ITEM_TYPES), engine_settings)
def test_saxpy(device, x, y_type, chosen):
    y = random_items(np.random.default_rng(1), y_type, x.size)
    dtype = np.result_type(x * 1.0, y * 1.0)
    result = gpulab.process((x, y), ops.Saxpy(0.3), **chosen)
    np.testing.assert_array_equal(
        result.value, 0.3 * x.astype(dtype) + y.astype(dtype), strict=True
    )


@anything
@given(arrays(), forms, engine_settings)
def test_stats(device, tmp_path, x, form, chosen):
    source, options = as_source(x, form, tmp_path)
    found = gpulab.process(source, ops.Stats(), **options, **chosen).value
    assert (found.count, found.nan_count) == (x.size, 0)
    if x.dtype.kind in "biu":
        assert found.sum == sum(x.tolist())
    if not x.size:
        assert (found.sum, found.mean, found.std, found.min, found.max) == (0, *[None] * 4)
        return
    wide = x.astype(np.result_type(x.dtype, np.float64))
    rounding = 1e-13 * np.abs(wide).max()
    assert found.sum == pytest.approx(wide.sum(), rel=0, abs=rounding * x.size)
    assert found.mean == pytest.approx(wide.mean(), rel=0, abs=rounding)
    assert found.std == pytest.approx(wide.std(), rel=0, abs=rounding)
    extremes = (None, None) if x.dtype.kind == "c" else (min(x.tolist()), max(x.tolist()))
    assert (found.min, found.max) == extremes


@anything
@given(
    arrays("biuf"),
    st.sampled_from([1, 2, 7, 16, 35]),
    st.sampled_from(["pad", "drop"]),
    engine_settings,
)
def test_rfft(device, x, n, partial, chosen):
    whole = np.pad(native(x), (0, -x.size % n)) if partial == "pad" else x[: x.size - x.size % n]
    expected = np.fft.rfft(whole.reshape(-1, n))
    result = gpulab.process(x, ops.RFFT(n, partial), **chosen).value
    exact = np.fft.rfft(whole.reshape(-1, n).astype(np.float64))
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    rounding = 20 * np.finfo(result.dtype).eps * np.abs(exact).max(initial=0)
    np.testing.assert_allclose(result, exact, rtol=0, atol=rounding, equal_nan=False)
