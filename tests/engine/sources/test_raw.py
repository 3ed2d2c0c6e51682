import bz2
import gzip
import io
import lzma
import os
import pickle

import numpy as np
import pytest

from gpulab import GpuLabError
from tests.engine.sources.samples import fortran_records, read, write

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.arange(300) * 1.5


@pytest.fixture
def floats(tmp_path):
    return write(tmp_path / "floats.bin", VALUES.astype(">f4"))


@pytest.mark.parametrize("read_method", ["pread", "mmap"])
@pytest.mark.parametrize(
    "dtype", ["?", "i1", ">u2", "<i4", ">i8", ">f2", "<f4", ">f8", ">c8", "c16"]
)
def test_every_kind_of_item(tmp_path, dtype, read_method):
    items = np.arange(-50, 77).astype(dtype)
    got = read(write(tmp_path / "x", items), dtype=dtype, read_method=read_method)
    np.testing.assert_array_equal(got, items.astype(items.dtype.name), strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": ">f4"},
        {"dtype": " >float32 "},
        {"dtype": np.dtype(">f4")},
        {"dtype": ">Float32"},
        {"dtype": "RF32_BE"},
        {"dtype": "float32", "byte_order": "big"},
        {"dtype": np.float32, "byte_order": ">"},
        {"dtype": ">f4", "byte_order": "Big-Endian"},
    ],
)
def test_ways_to_say_big_endian_floats(floats, options):
    assert read(floats, **options).tolist() == VALUES.tolist()


@pytest.mark.parametrize("read_method", ["pread", "mmap"])
def test_offset_count_and_emptiness(tmp_path, read_method):
    path = write(tmp_path / "x", b"title line\n" * 91, VALUES, b"tail")
    options = {"dtype": "f8", "read_method": read_method}
    assert read(path, offset="1.001 kB", count=300, **options).tolist() == VALUES.tolist()
    assert read(path, offset=1001, count=0, **options).size == 0
    assert read(write(tmp_path / "empty"), **options).size == 0


def test_channels(floats):
    frames = VALUES.reshape(-1, 3)
    assert read(floats, dtype=">f4", channels=3).tolist() == frames.tolist()
    assert read(floats, dtype=">f4", channels=3, count=6).tolist() == frames[:2].tolist()
    assert read(floats, dtype=">f4", channels=3, channel=2).tolist() == frames[:, 2].tolist()
    assert read(floats, dtype=">f4", channels=7, channel=1, count=2).tolist() == [1.5, 12]


def test_a_path_may_hold_spaces_accents_and_a_tilde(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write(tmp_path / "relevé d'été.BIN", VALUES)
    assert read("~/relevé d'été.BIN", dtype="f8").tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": None}, r'no header.*dtype="f4" \(--dtype "f4"\)'),
        ({"offset": 1}, r"1,199 bytes after the offset.*3 left over.*count=299 \(--count 299\)"),
        ({"channels": 7}, "not a whole number of 7-channel frames.*count=294"),
        ({"offset": 1201}, "offset is 1,201 bytes.*only 1,200"),
        ({"offset": -1}, "offset is -1, which is not a size"),
        ({"count": 301}, "count is 301.*only 300"),
        ({"count": -1}, "count is -1.*0 or more"),
        ({"count": 2.5}, "count is 2.5.*whole number"),
        ({"channels": 0}, "1 or more"),
        ({"channels": 3, "count": 4}, "multiple of 3"),
        ({"channels": 3, "channel": 3}, "no channel 3. They count from 0"),
        ({"channel": 1}, "how many channels.*--channels 2"),
        ({"channel": 0}, "how many channels.*--channels 2"),
        ({"byte_order": "little"}, "big-endian, but the byte order is given as little"),
        ({"dtype": "<f4", "byte_order": "big"}, "little-endian, but"),
        ({"byte_order": "middle"}, "Use big, little or native"),
        ({"read_method": "aio"}, "Use pread or mmap"),
        ({"hdu": 1}, "no HDU"),
        *[({"dtype": bad}, "not a dtype.*such as f4") for bad in ("f32", "", "U3", "O", "g", 4)],
    ],
)
def test_settings_that_do_not_fit(floats, options, message):
    with pytest.raises(GpuLabError, match=message):
        read(floats, **{"dtype": ">f4"} | options)


def test_what_is_no_file(tmp_path):
    for source, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "absent.bin", "There is no file .*absent.bin"),
        (tmp_path / ("long" * 99), "cannot be opened|no file"),
        ("", "not a file's name"),
        ([1.0, 2.0], "type list.*np.asarray"),
    ]:
        with pytest.raises(GpuLabError, match=message):
            read(source, dtype="f4")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GpuLabError, match="is a pipe"):
        read(tmp_path / "pipe", dtype="f4")


def npz():
    np.savez(archive := io.BytesIO(), x=VALUES)
    return archive.getvalue()


LOOKALIKES = {
    "csv": ("text", b"depth,temperature\r\n" + b"10.5,3.25\r\n" * 200),
    "one row": ("text", b"1.0 2.0 3e5 -4.0"),
    "digits": ("text", b"1\n2\n3\n4\n"),
    "utf-8": ("text", ("\ufefftempérature °C\n" + "10.5\n" * 50).encode()),
    "latin-1": ("text", ("température °C\n" + "10.5\n" * 50).encode("latin-1")),
    "japanese": ("text", ("東京,気温,10.5\n" * 200).encode()),
    "utf-16": ("text", ("10.5\t3.25\n" * 50).encode("utf-16")),
    "json": ("text", b'{"x": [' + b"1.5, " * 400 + b"2]}"),
    "gzip": ("gzip", gzip.compress(VALUES.tobytes(), mtime=0)),
    "bzip2": ("bzip2", bz2.compress(VALUES.tobytes())),
    "xz": ("xz", lzma.compress(VALUES.tobytes())),
    "npz": ("zip", npz()),
    "pickle": ("pickle", pickle.dumps(VALUES)),
    "ogg": ("Ogg", b"OggS\0\2" + bytes(802)),
    "m4a": ("M4A", b"\0\0\0\x20ftypM4A " + bytes(800)),
    "avi": ("RIFF", b"RIFF\0\1\0\0AVI " + bytes(800)),
    "nifti": ("NIfTI", bytes(344) + b"n+1\0" + bytes(800)),
    "safetensors": ("safetensors", b'\2\1\0\0\0\0\0\0{"w"' + bytes(800)),
    "tiff with its directory last": ("TIFF", b"II*\0\0\3\0\0" + bytes(800)),
    "netcdf": ("netCDF", b"CDF\x01" + bytes(800)),
    "grib": ("GRIB", b"GRIB\0\0\0\x02" + bytes(800)),
    "tiff": ("TIFF", b"II*\0\x08\0\0\0" + bytes(800)),
    "one record": ("Fortran.*little.*offset=4.*2,400 bytes", fortran_records(VALUES)),
    "records": ("Fortran.*big", fortran_records(VALUES[:1], *[VALUES] * 70, marker=">i4")),
    "wide markers": ("Fortran.*offset=8", fortran_records(VALUES, VALUES, marker="<i8")),
}


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_other_formats_are_named_and_can_be_insisted_on(tmp_path, kind):
    named, content = LOOKALIKES[kind]
    path = write(tmp_path / "data.bin", content)
    for dtype in ("f4", None):
        with pytest.raises(GpuLabError, match=rf"looks like .*{named}.*raw=True \(--raw\)"):
            read(path, dtype=dtype)
    assert read(path, dtype="u1", raw=True).tobytes() == content


@pytest.mark.parametrize("header", [bytes(344) + b"n+1\0", b"FORM\0\0\1\0AIFF"])
def test_an_offset_says_that_a_header_is_known_of(tmp_path, header):
    path = write(tmp_path / "x", header, VALUES)
    assert read(path, dtype="f8", offset=len(header)).tolist() == VALUES.tolist()


def test_an_mp3_file_with_no_tag_is_known_by_its_name(tmp_path):
    with pytest.raises(GpuLabError, match=r"coded audio \(MP3\).*--raw"):
        read(write(tmp_path / "x.MP3", b"\xff\xfb\x90\0", VALUES), dtype="i2")


def test_a_fortran_record_is_read_once_both_its_ends_are_given(tmp_path):
    path = write(tmp_path / "x", fortran_records(VALUES.astype("f4")))
    assert read(path, dtype="f4", offset=4, count=300).tolist() == VALUES.tolist()
    with pytest.raises(GpuLabError, match="Fortran"):  # The closing marker would be an item.
        read(path, dtype="f4", offset=4)


def test_a_count_may_not_run_across_fortran_markers(tmp_path):
    path = write(tmp_path / "x", fortran_records(VALUES, -VALUES))
    assert read(path, dtype="f8", offset=2412, count=300).tolist() == (-VALUES).tolist()
    for options in ({"count": 301}, {"count": 151, "channels": 2, "channel": 0}):
        with pytest.raises(GpuLabError, match="Fortran"):
            read(path, dtype="f8", offset=4, **options)


def test_a_count_may_be_a_whole_float(floats):
    assert read(floats, dtype=">f4", count=1e2).tolist() == VALUES[:100].tolist()


def test_sound_data_is_not_taken_for_something_else(tmp_path):
    random = np.random.default_rng(0)
    arrays = [np.full(900, value, kind) for value in range(128) for kind in ("u1", "i4", ">i8")]
    arrays += [np.arange(start, 900, step) for start in range(17) for step in (1, 4, 8)]
    arrays += [random.integers(0, top, 900).astype("i4") for top in range(2, 40)]
    arrays += [random.integers(90, 120, 5000).astype("u1"), np.arange(32, 127, dtype="u1")]
    arrays += [random.normal(128, 9, 5000).astype("u1"), random.random(9).astype("f4")]
    for array in arrays:
        assert read(write(tmp_path / "x", array), dtype=array.dtype).tolist() == array.tolist()
