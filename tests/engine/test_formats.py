"""Files as people bring them, through the whole engine."""

import gzip
import os

import numpy as np
import pytest
from scipy.io import wavfile

import gpulab
from gpulab import GpuLabError, GpuLabWarning, ops
from tests.engine.sources.samples import fits, fortran_records, wav, write

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("error::gpulab.GpuLabWarning"),
]

CUBE = np.random.default_rng(0).integers(-120, 120, (7, 11, 6))
SOUND = np.random.default_rng(0).bytes(2400)


def check(source, expected, **options):
    """`load`, `Copy`, `Stats` and `Axpb` all see `expected`, in chunks that split its rows."""
    expected, options = expected.astype(expected.dtype.name), {"chunk_size": 199} | options
    np.testing.assert_array_equal(gpulab.load(source, **options).get(), expected, strict=True)
    copied = gpulab.process(source, ops.Copy(), **options).value
    np.testing.assert_array_equal(copied, expected, strict=True)
    wide = expected.astype(np.result_type(expected, "f8"))
    summary = gpulab.process(source, ops.Stats(), **options).value
    assert (summary.count, summary.nan_count) == (wide.size, np.isnan(wide).sum())
    assert complex(summary.sum) == pytest.approx(np.nansum(wide), rel=1e-12)
    doubled = gpulab.process(source, ops.Axpb(2, 1), **options).value
    np.testing.assert_allclose(doubled, 2 * wide + 1, rtol=1e-6)


@pytest.mark.parametrize("read_method", ["pread", "mmap"])
@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", ">f2", ">f4", "<f8", ">c8"])
def test_raw_with_an_odd_offset(tmp_path, dtype, read_method):
    items = np.abs(CUBE.ravel()).astype(dtype)
    path = write(tmp_path / "mesure d'été.DAT", b"abc", items, b"z")
    check(path, items, dtype=dtype, offset=3, count=items.size, read_method=read_method)


def test_one_channel_of_raw_data(tmp_path):
    path = write(tmp_path / "x", CUBE.astype(">i2"))
    check(path, CUBE[..., 4].ravel().astype("i2"), dtype=">i2", channels=6, channel=4)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [">f8", ">c16", "<i4"])
def test_npy(tmp_path, dtype, order):
    np.save(path := tmp_path / "x.npy", array := CUBE.astype(dtype, order=order))
    check(path, array)
    check(path, array[..., 5], channel=5)
    check(np.load(path, mmap_mode="r")[1:, ::-2], array[1:, ::-2])


def test_a_memmap_with_unsaved_edits(tmp_path):
    mapped = np.memmap(write(tmp_path / "x", CUBE), CUBE.dtype, "c", offset=16)
    mapped[::2] = 7
    check(mapped[5:], np.array(mapped[5:]))


@pytest.mark.parametrize("form", [b"RIFF", b"RIFX"])
@pytest.mark.parametrize("bits", [8, 16, 24])
def test_wav(tmp_path, bits, form):
    _, samples = wavfile.read(path := write(tmp_path / "x.WAV", wav(SOUND, bits, 2, form=form)))
    check(path, samples)
    check(path, samples[:, 1], channel=1)


@pytest.mark.parametrize(
    ("stored", "cards", "expected"),
    [
        ("f4", {}, CUBE.astype("f4")),
        ("i2", {"BSCALE": 0.5, "BZERO": 100}, (CUBE / 2 + 100).astype("f4")),
        ("i4", {"BLANK": CUBE.flat[3]}, np.where(CUBE.flat[3] == CUBE, np.nan, CUBE)),
        ("i2", {"BZERO": 2**15}, (CUBE + 2**15).astype("u2")),
        ("i8", {"BZERO": 2**63}, (CUBE.astype(object) + 2**63).astype("u8")),
        ("u1", {"BZERO": -128}, (CUBE % 256 - 128).astype("i1")),
    ],
)
def test_fits(tmp_path, stored, cards, expected):
    pytest.importorskip("astropy")
    check(write(tmp_path / "x.fits", fits(CUBE.astype(stored), **cards)), expected)


def test_an_fft_needs_one_channel(tmp_path):
    _, samples = wavfile.read(path := write(tmp_path / "x.wav", wav(SOUND, 24, 2)))
    with pytest.raises(GpuLabError, match="channel=0"):
        gpulab.process(path, ops.RFFT(40))
    spectra = gpulab.process(path, ops.RFFT(40), channel=1, chunk_size=999).value
    expected = np.fft.rfft(samples[:, 1].reshape(-1, 40))
    np.testing.assert_allclose(spectra, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("byte_order", "stored"), [("big", ">c8"), ("little", "<c8")])
def test_outputs(tmp_path, order, byte_order, stored):
    source = (CUBE + 1j).astype(">c8", order=order)
    strided = np.empty((7, 22, 6), stored)[:, ::2]
    for out in (tmp_path / "x.NPY", tmp_path / "x.bin", strided):
        gpulab.process(source, ops.Copy(), out=out, out_byte_order=byte_order, chunk_size=199)
    np.testing.assert_array_equal(np.load(tmp_path / "x.NPY"), source.astype(stored), strict=True)
    assert (tmp_path / "x.bin").read_bytes() == source.astype(stored).tobytes(order)
    assert np.array_equal(strided, source)


def test_the_wrong_byte_order_is_a_warning_and_the_run_goes_on(tmp_path):
    path = write(tmp_path / "x", CUBE.astype(">f4"))
    with pytest.warns(GpuLabWarning, match="probably big-endian") as warned:
        assert gpulab.process(path, ops.Stats(), dtype="<f4").value.count == CUBE.size
    assert [warning.filename for warning in warned] == [__file__]


@pytest.mark.parametrize(
    ("content", "dtype", "message"),
    [
        (CUBE, None, "Give a dtype"),
        (bytes(10), "f4", "not a whole number"),
        (b"1.5,2.5\n" * 9, "f4", "text"),
        (gzip.compress(SOUND, mtime=0), "u1", "gzip"),
        (fortran_records(CUBE), "i4", "Fortran"),
        (wav(SOUND, 16), "f4", "holds int16"),
        (wav(SOUND, 16)[:-2], None, "shorter than its header"),
    ],
    ids=["no dtype", "ragged", "text", "gzip", "records", "contradicted", "cut short"],
)
def test_a_refused_source_leaves_no_output(tmp_path, content, dtype, message):
    path = write(tmp_path / "x", content)
    with pytest.raises(GpuLabError, match=message):
        gpulab.process(path, ops.Copy(), dtype=dtype, out=tmp_path / "out.npy")
    assert os.listdir(tmp_path) == ["x"]


def test_neither_source_of_a_pair_may_be_the_output(tmp_path):
    pair = write(tmp_path / "x", CUBE), write(tmp_path / "y", CUBE)
    (tmp_path / "link").hardlink_to(pair[1])
    with pytest.raises(GpuLabError, match="same file as the source"):
        gpulab.process(pair, ops.Saxpy(2), dtype=CUBE.dtype, out=tmp_path / "link")
    assert pair[1].read_bytes() == CUBE.tobytes()


def test_with_only_the_file_calls_that_windows_has(tmp_path, monkeypatch):
    for name in ("pread", "preadv", "pwrite", "posix_fallocate", "posix_fadvise", "O_TMPFILE"):
        monkeypatch.delattr(os, name, raising=False)
    np.save(path := tmp_path / "x.npy", CUBE)
    check(path, CUBE, readers=4)
    gpulab.process(path, ops.Copy(), out=tmp_path / "y.npy", chunk_size=199, readers=4)
    assert np.array_equal(np.load(tmp_path / "y.npy"), CUBE)


def test_a_blank_that_no_item_can_equal_marks_nothing(tmp_path):
    pytest.importorskip("astropy")
    path = write(tmp_path / "x.fits", fits(np.array([-32768, 0, 7], "i2"), BLANK=32768))
    assert gpulab.load(path).get().tolist() == [-32768, 0, 7]


def test_bytes_appended_to_a_npy_file_are_not_dropped_in_silence(tmp_path):
    with (path := tmp_path / "x.npy").open("wb") as stream:
        np.save(stream, np.ones(3))
        np.ones(5).tofile(stream)
    with pytest.warns(GpuLabWarning, match="40 bytes after its array.*count=3"):
        assert gpulab.process(path, ops.Stats()).value.count == 3
    assert gpulab.process(path, ops.Stats(), count=3).value.count == 3


def test_a_source_that_is_rewritten_during_the_run(tmp_path):
    os.utime(path := write(tmp_path / "x", np.ones(8)), (0, 0))

    def rewrite(x):
        write(path, np.zeros(8))
        return x

    with pytest.warns(GpuLabWarning, match="changed while it was being read"):
        gpulab.process(path, ops.Map(rewrite, "f8"), dtype="f8")


def test_a_misleading_name_for_the_output_is_pointed_out_once(tmp_path):
    with pytest.warns(GpuLabWarning, match="bare float64 items") as warned:
        gpulab.process(np.ones(8), ops.Copy(), out=tmp_path / "x.wav")
    assert len(warned) == 1
