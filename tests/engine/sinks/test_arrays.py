import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gpulab import GpuLabError
from gpulab.engine.layout import Layout
from gpulab.engine.sinks import check_output, open_sink, stored_layout
from gpulab.engine.sources import SourceOptions, open_source
from tests.engine.sinks.test_files import FORM, GRID, save

OUTPUTS = {
    "C": lambda: np.empty(GRID.shape),
    "F": lambda: np.empty(GRID.shape, order="F"),
    "big-endian": lambda: np.empty(GRID.shape, ">f8"),
    "strided": lambda: np.empty((120, 300))[::-2, ::3],
    "a field": lambda: np.empty(GRID.shape, "u1,>f8")["f1"],
}


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_any_array_is_filled_item_for_item(kind, order):
    out = OUTPUTS[kind]()
    assert save(out, order=order) is out
    assert np.array_equal(out, GRID)


def test_a_flat_array_takes_a_result_of_any_shape():
    assert np.array_equal(save(np.empty(GRID.size)), GRID.ravel())


def test_a_new_array_has_the_order_and_byte_order_asked_for():
    new = save(None, order="F", byte_order="big")
    np.testing.assert_array_equal(new, GRID.astype(">f8"), strict=True)
    assert new.flags.f_contiguous


def test_only_an_array_in_the_stored_order_is_lent():
    out = np.empty(GRID.shape)
    assert open_sink(out, FORM).stored.ctypes.data == out.ctypes.data
    assert open_sink(out, stored_layout(out, GRID.shape, "f8", "F", None)).stored is None


def test_a_failure_says_what_it_leaves():
    with pytest.raises(KeyError) as failure, open_sink(np.empty(GRID.shape), FORM):
        raise KeyError
    assert "a mix of results and its old values" in failure.value.__notes__[0]


@pytest.mark.parametrize("attempt", [open_sink, check_output])
class TestRefusals:
    @pytest.mark.parametrize(
        ("out", "options", "message"),
        [
            (np.empty(GRID.shape, "f4"), {}, r"np.empty\(\(60, 100\), 'float64'\)"),
            (np.empty(5), {}, r"shape \(60, 100\), but the output has \(5,\)"),
            (np.empty(GRID.T.shape), {}, r"the output has \(100, 60\)"),
            (np.broadcast_to(0.0, GRID.shape), {}, "read-only"),
            (np.ma.zeros(GRID.shape), {}, "masked"),
            (np.empty(GRID.shape, "<f8"), {"byte_order": "big"}, "byte order"),
            (np.empty(GRID.shape, ">f8"), {"byte_order": "little"}, "byte order"),
            ([], {}, "type list"),
        ],
    )
    def test_an_unfit_array(self, attempt, out, options, message):
        with pytest.raises(GpuLabError, match=message):
            attempt(out, stored_layout(out, GRID.shape, GRID.dtype, "C", options.get("byte_order")))

    def test_more_than_ram_holds(self, attempt):
        with pytest.raises(GpuLabError, match=r"takes 8192 TiB.*RAM.*--out"):
            attempt(None, Layout(FORM.encoding, (2**50,)))

    @pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
    def test_a_map_that_its_disk_cannot_fill(self, attempt, tmp_path, monkeypatch):
        out = np.memmap(tmp_path / "x", GRID.dtype, "w+", shape=GRID.shape)
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(total=9, free=9))
        with pytest.raises(GpuLabError, match="its disk has only 9 B free"):
            attempt(out, FORM)
        out[:] = 1
        out.flush()
        assert np.array_equal(save(out, durable=True), GRID)

    def test_overlap_with_the_source(self, attempt):
        both = np.zeros(200)
        sources = [open_source(both[::2], SourceOptions())]
        attempt(both[1::2], Layout(FORM.encoding, (100,)), sources=sources)
        with pytest.raises(GpuLabError, match="shares its memory"):
            attempt(both[99:199], Layout(FORM.encoding, (100,)), sources=sources)

    def test_a_map_of_the_source(self, attempt, tmp_path):
        np.save(path := tmp_path / "x.npy", GRID)
        with open_source(path, SourceOptions()) as source, pytest.raises(GpuLabError, match="file"):
            attempt(np.load(path, mmap_mode="r+"), FORM, sources=[source])
