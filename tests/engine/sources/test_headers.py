"""The formats that describe themselves: .npy, WAV and FITS."""

import gzip
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy.io import wavfile

from gpulab import GpuLabError
from gpulab.engine.sources import SourceOptions, open_source
from tests.engine.sources.samples import fits, read, wav, write

pytestmark = pytest.mark.filterwarnings("error")

CUBE = np.arange(120).reshape(4, 5, 6)
SOUND = np.random.default_rng(0).bytes(2400)


@pytest.fixture
def astropy_fits():
    return pytest.importorskip("astropy.io.fits")


def same(got, expected):
    np.testing.assert_array_equal(got, expected.astype(expected.dtype.name), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [">f8", "<i2", ">c16"])
def test_npy(tmp_path, version, order, dtype):
    array = CUBE.astype(dtype, order=order)
    with (path := tmp_path / "cube.NPY").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    same(read(path), array)
    same(read(path, dtype=array.dtype.name, read_method="mmap"), array)
    same(read(path, channel=4), array[..., 4])
    same(read(path, count=7), array.ravel(order)[:7])


@pytest.mark.parametrize("array", [np.array(2.5), np.empty((3, 0, 2)), np.array([True])])
def test_the_smallest_npy_files_by_any_name(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    same(read((tmp_path / "x.npy").rename(tmp_path / "x.dat")), array)


def test_a_short_npy_says_what_can_be_saved(tmp_path):
    np.save(path := tmp_path / "x.npy", np.arange(100.0))
    write(path, path.read_bytes()[:-9])
    with pytest.raises(GpuLabError, match=r"shorter than its header.*98 of 100.*--count 98"):
        read(path)
    same(read(path, count=98), np.arange(98.0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "f4"}, "holds float64, but the dtype is given as float32"),
        ({"dtype": "<f8"}, "is big-endian, but the byte order is given as little"),
        ({"byte_order": "little"}, "is big-endian"),
        ({"offset": 128}, "offset is for raw files.*--raw"),
        ({"channels": 2}, "6 channels along its last axis"),
    ],
)
def test_settings_that_contradict_a_header(tmp_path, options, message):
    np.save(path := tmp_path / "x.npy", CUBE.astype(">f8"))
    with pytest.raises(GpuLabError, match=message):
        read(path, **options)
    same(read(path, raw=True, dtype=">f8", offset=128), CUBE.ravel() * 1.0)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([Trap()]), "Python objects, which gpulab never unpickles"),
        (np.zeros(2, [("x", "f4"), ("y", "f4")]), r"Take one field.*array\['x'\]"),
        (np.array(["a"]), "items of type <U1"),
        (np.array([1], "M8[s]"), "datetime64"),
    ],
)
def test_items_that_are_no_numbers(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    for source in (tmp_path / "x.npy", array):
        with pytest.raises(GpuLabError, match=message):
            read(source)


@pytest.mark.parametrize("name", ["x.npy", "x.WAV", "x.fits"])
def test_a_name_that_the_content_belies(tmp_path, name):
    with pytest.raises(GpuLabError, match=r"does not start as one.*--raw"):
        read(write(tmp_path / name, CUBE), dtype="i8")
    with pytest.raises(GpuLabError, match="gzip"):
        read(write(tmp_path / name, gzip.compress(SOUND)))


@pytest.mark.parametrize("form", ["npy", "wav", "fits"])
def test_damage_to_a_header_is_never_a_traceback(tmp_path, form):
    np.save(path := tmp_path / "x.npy", CUBE)
    whole = {"npy": path.read_bytes(), "wav": wav(SOUND, 24, 2), "fits": fits(CUBE)}[form]
    random, refusals = np.random.default_rng(0), 0
    for at in range(0, 480 if form == "fits" else 90, 3 if form == "fits" else 1):
        for damaged in (whole[:at], whole[:at] + random.bytes(1) + whole[at + 1 :]):
            try:
                with warnings.catch_warnings(action="ignore"):  # The libraries' own.
                    read(write(path, damaged))
            except GpuLabError:
                refusals += 1
    assert refusals >= 90


@pytest.mark.parametrize("channels", [1, 2, 5])
@pytest.mark.parametrize(("bits", "tag"), [(8, 1), (16, 1), (24, 1), (32, 1), (32, 3), (64, 3)])
@pytest.mark.parametrize("how", [{}, {"extensible": True}, {"form": b"RIFX"}, {"form": b"RF64"}])
def test_wav_equals_scipy(tmp_path, channels, bits, tag, how):
    content = wav(SOUND, bits, channels, tag=tag, after=b"LIST\4\0\0\0INFO", **how)
    _, expected = wavfile.read(path := write(tmp_path / "x.wav", content))
    same(read(path), expected)
    same(read(path, channel=channels - 1), expected.reshape(-1, channels)[:, -1])
    with open_source(path, SourceOptions()) as source:
        assert source.layout.interleaved == channels


def test_a_wav_written_to_a_pipe_runs_to_its_end(tmp_path):
    path = write(tmp_path / "x.wav", wav(SOUND, 16, size=0xFFFFFFFF))
    same(read(path), np.frombuffer(SOUND, "<i2"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (wav(SOUND, 16, 2)[:-6], "shorter than its header.*1,196 of 1,200"),
        (wav(SOUND, 16, size=0), "2,400 bytes more than its WAV header counts.*--offset 58"),
        (wav(SOUND, 16) + SOUND * 2, "4,800 bytes more than"),
        (wav(SOUND, 8, tag=7), "MULAW.*Convert it"),
        (wav(SOUND, 40), "packs its samples.*Convert it"),
    ],
    ids=["cut short", "never closed", "closed long ago", "mu-law", "40 bits"],
)
def test_wav_files_that_would_be_misread(tmp_path, content, message):
    with pytest.raises(GpuLabError, match=message):
        read(write(tmp_path / "x.wav", content))


def test_opening_a_huge_24_bit_wav_reads_only_its_header(tmp_path):
    read(write(tmp_path / "warm.wav", wav(SOUND, 24)))
    with (path := write(tmp_path / "x.wav", wav(b"", 24, size=3 * 10**9))).open("r+b") as file:
        file.truncate(path.stat().st_size + 3 * 10**9)
    tracemalloc.start()
    with open_source(path, SourceOptions()) as source:
        _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert source.layout.shape == (10**9,)
    assert peak_bytes < 10**6


@pytest.mark.parametrize(
    ("dtype", "cards"),
    [
        *[(dtype, {}) for dtype in ("u1", "i2", "i4", "i8", "f4", "f8")],
        *[(dtype, {"BSCALE": 0.25, "BZERO": -7.5}) for dtype in ("u1", "i2", "i4", "f4", "f8")],
        *[(f"i{size}", {"BZERO": 2 ** (8 * size - 1)}) for size in (2, 4, 8)],
        ("u1", {"BZERO": -128}),
        ("i2", {"BLANK": 7}),
        ("i4", {"BLANK": 7, "BSCALE": 2}),
    ],
)
def test_fits_equals_astropy(tmp_path, astropy_fits, dtype, cards):
    path = write(tmp_path / "x.FITS", fits(CUBE.astype(dtype), **cards))
    same(read(path), astropy_fits.getdata(path, memmap=False))


def test_choosing_an_hdu(tmp_path, astropy_fits):
    hdus = [
        astropy_fits.PrimaryHDU(),
        astropy_fits.BinTableHDU(np.zeros(999, [("x", "f4")]), name="STARS"),
        astropy_fits.ImageHDU(CUBE, name="SCI"),
        astropy_fits.CompImageHDU(CUBE.astype("i2"), name="SMALL"),
        astropy_fits.ImageHDU(CUBE / 2, name="ERR"),
    ]
    astropy_fits.HDUList(hdus).writeto(path := tmp_path / "x.fits")
    same(read(path), CUBE)
    for hdu in (4, "4", "err"):
        same(read(path, hdu=hdu), CUBE / 2)
    for hdu in (0, 1, 3, 5, "DQ"):
        with pytest.raises(GpuLabError, match=r"STARS holds a table.*SMALL holds a compressed"):
            read(path, hdu=hdu)


def test_fits_without_astropy_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(GpuLabError, match="pip install astropy"):
        read(write(tmp_path / "x.fits", fits(CUBE)))
