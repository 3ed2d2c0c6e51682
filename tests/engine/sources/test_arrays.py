import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from gpulab import GpuLabError
from gpulab.engine.sources import SourceOptions, open_source
from tests.engine.sources.samples import read, write

pytestmark = pytest.mark.filterwarnings("error")

CUBE = np.arange(6 * 7 * 8).reshape(6, 7, 8)


@given(
    index=basic_indices(CUBE.shape),
    axes=st.permutations(range(3)),
    dtype=st.sampled_from(["u1", ">i2", "f4", ">c16"]),
    piece_bytes=st.sampled_from([1, 16, 48, 199, 10**6]),
)
def test_any_view_reads_as_itself(index, axes, dtype, piece_bytes):
    stored = CUBE.astype(dtype).transpose(axes).copy().transpose(np.argsort(axes))
    view = np.asarray(stored[index])
    np.testing.assert_array_equal(read(view, piece_bytes=piece_bytes), view)


def test_odd_arrays():
    records = np.zeros(50, "u1,>f8")
    records["f1"] = np.arange(50)
    for array in (records["f1"], np.broadcast_to(np.arange(3.0), (40, 3)), CUBE[0].view(np.matrix)):
        np.testing.assert_array_equal(read(array), array)


@pytest.mark.parametrize("array", [CUBE, CUBE.T, CUBE[::2, 1:]], ids=["C", "F", "strided"])
def test_a_channel_is_the_last_axis(array):
    np.testing.assert_array_equal(read(array, channel=3), array[..., 3])


def test_a_contiguous_array_is_lent_with_its_class():
    class Pinned(np.ndarray):
        pass

    for array in (CUBE.view(Pinned), CUBE.view(Pinned).T):
        stored = open_source(array, SourceOptions()).stored
        assert (type(stored), stored.ctypes.data) == (Pinned, CUBE.ctypes.data)
        assert (stored.shape, stored.dtype) == ((CUBE.nbytes,), np.uint8)
    assert open_source(CUBE[:, ::2], SourceOptions()).stored is None


def test_a_strided_array_is_never_copied_whole():
    huge = np.broadcast_to(np.arange(1000.0), (10**5, 10**4, 1000))
    buffer = np.empty(16_000, np.uint8)
    tracemalloc.start()
    open_source(huge, SourceOptions()).read_into(buffer, 8 * (10**11 - 5))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert buffer.view("f8").tolist() == [n % 1000 for n in range(995, 2995)]
    assert peak_bytes < 10**5


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_view_of_a_memmap(tmp_path, mode, order):
    path = write(tmp_path / "x", bytes(70_001), np.arange(400 * 500, dtype=">i4"))
    mapped = np.memmap(path, ">i4", mode, offset=70_001, shape=(400, 500), order=order)
    if mode != "r":
        mapped[::3] = -1
    views = [mapped, mapped[7:], mapped[:, 3], mapped[::-5, 9::7].T, np.asarray(mapped)[1:]]
    for view in views:
        np.testing.assert_array_equal(read(view, piece_bytes=300_001), view)
        identities = open_source(view, SourceOptions()).identities
        assert identities == {(path.stat().st_dev, path.stat().st_ino): str(path)}
    assert not open_source(mapped.copy(), SourceOptions()).identities


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.ma.masked_less(CUBE, 5), {}, "masked.*filled"),
        (CUBE, {"dtype": "f8"}, "holds int64, but the dtype is given as float64.*view"),
        (CUBE, {"offset": 8}, "offset is for raw files.*slice"),
        (CUBE, {"raw": True}, "for files"),
        (np.arange(7), {"channels": 2}, "cannot share evenly"),
    ],
)
def test_refusals(array, options, message):
    with pytest.raises(GpuLabError, match=message):
        read(array, **options)
