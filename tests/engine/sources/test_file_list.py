"""A list of files as one stream."""

import os
import pickle

import numpy as np
import psutil
import pytest
from scipy.io import wavfile

import gpulab
from gpulab import GpuLabError, GpuLabWarning, ops
from gpulab.engine.sources import SourceOptions, file_list, open_source
from tests.engine.sources.samples import fits, read, wav, write

pytestmark = pytest.mark.filterwarnings("error")
posix = pytest.mark.skipif(not hasattr(os, "preadv"), reason="needs pread")

VALUES = np.arange(600) * 1.5
FRAMES = np.arange(600, dtype="i2").reshape(-1, 3)


def raw_files(folder, pieces, header=b""):
    return [write(folder / f"{n}.bin", header, piece) for n, piece in enumerate(pieces)]


def saved(path, array):
    if path.suffix == ".npy":
        np.save(path, array)
    elif path.suffix == ".wav":
        wavfile.write(path, 8000, array)
    elif path.suffix == ".flac":
        pytest.importorskip("soundfile").write(path, array, 8000)
    elif path.suffix == ".fits":
        pytest.importorskip("astropy.io.fits").writeto(path, array)
    else:
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.create_dataset("x", data=array, compression="gzip" if len(array) % 2 else None)
    return path


def test_frames_of_raw_files_may_straddle_them(tmp_path):
    paths = raw_files(tmp_path, np.split(VALUES, [0, 7, 7, 8, 400, 600]), header=b"\1\2\3")
    options = {"dtype": "f8", "offset": 3, "channels": 3}
    assert read(paths, **options).tolist() == VALUES.reshape(-1, 3).tolist()
    assert read(paths, channel=1, count=150, **options).tolist() == VALUES[1:450:3].tolist()


@pytest.mark.parametrize("suffix", [".npy", ".wav", ".fits", ".flac", ".h5"])
def test_files_with_headers_join_along_their_first_axis(tmp_path, suffix):
    pieces = np.split(FRAMES, [1, 71, 72])
    paths = [saved(tmp_path / f"{n}{suffix}", piece) for n, piece in enumerate(pieces)]
    np.testing.assert_array_equal(read(paths), FRAMES, strict=True)
    assert read(paths, channel=2, count=100).tolist() == FRAMES[:100, 2].tolist()
    assert read(paths[1:2]).tolist() == pieces[1].tolist()


def test_a_list_goes_through_the_engine(device, tmp_path):
    paths = raw_files(tmp_path, np.split(VALUES.astype(">f4"), [5, 77, 301]))
    assert gpulab.load(paths, dtype=">f4", chunk_size=199).get().tolist() == VALUES.tolist()
    got = gpulab.process(paths, ops.RFFT(50), dtype=">f4", chunk_size=999).value
    np.testing.assert_allclose(got, np.fft.rfft(VALUES.reshape(-1, 50)), atol=0.05)
    os.link(paths[2], tmp_path / "link")
    with pytest.raises(GpuLabError, match=r"same file as the source .*2\.bin"):
        gpulab.process(paths, ops.Copy(), dtype=">f4", out=tmp_path / "link")


def test_only_equal_pieces_may_cut_an_item_without_a_warning(tmp_path):
    stored = VALUES.view("u1")
    paths = raw_files(tmp_path, np.split(stored, [2001, 4002]))
    assert read(paths, dtype="f8").tolist() == VALUES.tolist()
    with pytest.raises(GpuLabError, match=r"0\.bin with 1 more has 4,002 bytes.*2 left over"):
        read(paths[:2], dtype="f8")
    with pytest.warns(GpuLabWarning, match=r"1\.bin ends in the middle of an item"):
        read(raw_files(tmp_path, np.split(stored, [2000, 3999])), dtype="f8")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (FRAMES.astype("f4"), r"a\.npy holds int16 and .*b\.npy holds float32"),
        (FRAMES.astype(">i2"), "holds big-endian int16"),
        (FRAMES[:, :2], r"shape \(200, 3\) and .* \(200, 2\)"),
        (FRAMES.ravel(), "differ past the first axis"),
        (np.asfortranarray(FRAMES), r"b\.npy is in Fortran order"),
    ],
)
def test_arrays_that_do_not_fit_together(tmp_path, other, message):
    with pytest.raises(GpuLabError, match=message):
        read([saved(tmp_path / "a.npy", FRAMES), saved(tmp_path / "b.npy", other)])


def test_a_file_that_does_not_belong_is_named(tmp_path):
    sound, [bare] = saved(tmp_path / "a.wav", FRAMES), raw_files(tmp_path, [VALUES])
    wavfile.write(fast := tmp_path / "fast.wav", 16000, FRAMES)
    short = write(tmp_path / "short.wav", wav(FRAMES.tobytes(), 16, 3)[:-6])
    for paths, message in [
        ([sound, fast], r"sample rate of 8000 and .*fast\.wav of 16000"),
        ([sound, short], r"short\.wav is shorter than its header says, by 6 bytes"),
        ([sound, bare], r"read as WAV and .*0\.bin as raw"),
        ([bare, bare, sound], r"read as raw and .*a\.wav as WAV"),
        ([bare, write(tmp_path / "notes", b"depth 10\n" * 8)], "notes looks like text"),
        ([bare, tmp_path / "absent"], "There is no file .*absent"),
        ([bare, tmp_path], "is a folder"),
        ([bare, VALUES], "type list"),
        ([], "list of files is empty"),
    ]:
        with pytest.raises(GpuLabError, match=message):
            read(paths, dtype="i2")


def test_fits_files_must_be_scaled_alike(tmp_path):
    pytest.importorskip("astropy")
    with pytest.raises(GpuLabError, match=r"times 2\.0 plus 0\.0 and .* times 3\.0"):
        read([write(tmp_path / f"{n}.fits", fits(FRAMES, BSCALE=n)) for n in (2, 3)])


@posix
@pytest.mark.parametrize("nbytes", [1, 13, 300, 4000])
def test_extents_give_the_bytes_and_hold_few_descriptors(tmp_path, nbytes):
    paths, process = raw_files(tmp_path, np.split(VALUES, 300), b"\1"), psutil.Process()
    before = process.num_fds()
    with open_source(paths, SourceOptions(dtype="f8", offset=1)) as source:
        assert not source.preadable, "the files are small"
        assert process.num_fds() <= before
        with source.open_extents(35, 35 + nbytes) as extents:
            assert process.num_fds() - before <= file_list.MOST_OPEN_FILES
            got = b"".join(os.pread(fd, length, offset) for fd, offset, length in extents)
        assert process.num_fds() <= before
    assert got == (VALUES.tobytes()[35 : 35 + nbytes] if nbytes < 4000 else b"")


@posix
def test_no_descriptor_is_left_by_extents_that_cannot_be_opened(tmp_path):
    paths, process = raw_files(tmp_path, np.split(VALUES, 3)), psutil.Process()
    before = process.num_fds()
    with open_source(paths, SourceOptions(dtype="f8")) as source:
        paths[2].unlink()
        with source.open_extents(0, VALUES.nbytes) as extents:
            assert extents == []
        os.truncate(paths[1], 8)
        with pytest.raises(GpuLabError, match="shrank"):
            source.open_extents(0, VALUES.nbytes)
    assert process.num_fds() <= before


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: os.truncate(path, 8), r"1\.bin shrank"),
        (lambda path: write(path.with_name("new"), VALUES).replace(path), r"1\.bin was replaced"),
        (os.remove, r"no file .*1\.bin"),
    ],
)
def test_a_file_that_changes_after_the_list_was_opened(tmp_path, harm, message):
    paths = raw_files(tmp_path, np.split(VALUES, 3))
    with open_source(paths, SourceOptions(dtype="f8")) as source:
        harm(paths[1])
        with pytest.raises(GpuLabError, match=message):
            source.read_into(np.empty(VALUES.nbytes, "u1"), 0)


def test_a_file_that_is_written_to_before_its_turn_is_noticed(tmp_path):
    paths = raw_files(tmp_path, np.split(VALUES, 3))
    with open_source(paths, SourceOptions(dtype="f8")) as source:
        os.utime(paths[1], (1, 1))
        for start, changed in ((0, False), (1600, True)):
            source.read_into(np.empty(1600, "u1"), start)
            assert source.has_changed() == changed


def test_files_of_one_size_still_have_their_headers_compared(tmp_path):
    arrays = FRAMES, FRAMES, FRAMES.astype("u2")
    paths = [saved(tmp_path / f"{n}.npy", array) for n, array in enumerate(arrays)]
    assert read(paths[:2]).tolist() == 2 * FRAMES.tolist()
    with pytest.raises(GpuLabError, match=r"2\.npy holds uint16"):
        read(paths)


def test_a_list_outlives_its_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [path.name for path in raw_files(tmp_path, np.split(VALUES, 3))]
    with open_source(names, SourceOptions(dtype="f8")) as source:
        monkeypatch.chdir(tmp_path.parent)
        source.read_into(last := np.empty(8, "u1"), VALUES.nbytes - 8)
    assert last.view("f8") == VALUES[-1]
    assert read(pickle.loads(pickle.dumps(source.reference)), dtype="f8").size == 600


def test_other_ways_to_name_many_files_are_shown_the_right_one(tmp_path):
    raw_files(tmp_path, [VALUES, VALUES])
    write(tmp_path / "zarr.json", b"{}")
    for source, cure in [
        (tmp_path / "*.bin", r"sorted\(glob"),
        (tmp_path.glob("*.bin"), "any order.*sorted"),
        ([tmp_path, tmp_path], "Zarr store.*concatenate"),
    ]:
        with pytest.raises(GpuLabError, match=cure):
            read(source, dtype="f8")
