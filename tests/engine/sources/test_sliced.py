"""Anything with a shape, a dtype and slicing; and HDF5 and Zarr, as objects and by path."""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError, GpuLabWarning, cuda, ops
from gpulab.engine.sources import SourceOptions, blocks, fingerprint, open_source
from tests.engine.sources.samples import read, write

pytestmark = pytest.mark.filterwarnings("error")

CUBE = np.arange(420, dtype="f4").reshape(7, 10, 6)


class Lazy:
    """Slices an array, notes each slice's size, and fails if two threads come at once."""

    def __init__(self, array, **attributes):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.sizes, self.busy = [], False
        vars(self).update(attributes)

    def __getitem__(self, index):
        assert not self.busy
        self.busy = True
        time.sleep(0)
        block = self.array[index]
        self.sizes.append(block.nbytes)
        self.busy = False
        return block


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


@pytest.fixture
def zarr():
    return pytest.importorskip("zarr")


@pytest.mark.parametrize(
    "shape", [(), (0,), (3, 0), (420,), (1, 420), (7, 10, 6), (2, 1, 35, 3, 2)]
)
@pytest.mark.parametrize("piece_bytes", [3, 199, 5000])
def test_any_shape_is_read_in_slices_little_larger_than_asked(monkeypatch, shape, piece_bytes):
    monkeypatch.setattr(blocks, "_SMALL_ROW_BYTES", 4)
    array = np.arange(np.prod(shape)).astype(">f4").reshape(shape)
    lazy = Lazy(np.array(array, order="F"))
    np.testing.assert_array_equal(read(lazy, piece_bytes=piece_bytes), array)
    assert max(lazy.sizes, default=0) <= 1.5 * piece_bytes + 8


def test_threads_take_turns():
    stored = np.empty(CUBE.nbytes, "u1")
    with open_source(Lazy(CUBE), SourceOptions()) as source, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda at: source.read_into(stored[at : at + 7], at), range(0, 1680, 7)))
    assert stored.tobytes() == CUBE.tobytes()


def test_a_large_stored_chunk_is_unpacked_once():
    lazy = Lazy(CUBE, chunks=(3, 10, 2))
    np.testing.assert_array_equal(read(lazy, piece_bytes=50), CUBE)
    assert sorted(lazy.sizes) == [240, 720, 720]


def test_chunks_too_tall_to_keep_are_warned_of():
    tall = Lazy(np.broadcast_to(1.0, (1000, 10**6)), chunks=(1000, 10))
    with pytest.warns(GpuLabWarning, match="spans 1,000 rows.*many times"):
        assert read(tall, count=3).tolist() == [1, 1, 1]
    assert max(tall.sizes) < 1000


@pytest.mark.parametrize(
    ("lazy", "message"),
    [
        (Lazy(CUBE, dtype="torch.float32"), "not one of NumPy's"),
        (Lazy(CUBE, dtype="U3"), "items of type <U3"),
        (Lazy(CUBE, shape=(float("nan"), 3)), "lengths are known"),
        (Lazy(CUBE, shape=(8, 10, 6)), r"shape \(0, 10, 6\) for \[7:8\]"),
        (Lazy(CUBE, dtype="i2"), "gave float32.*promise int16"),
        (Lazy(np.ma.masked_equal(CUBE, 5)), "masked items"),
        (Lazy(CUBE, busy=True), "cannot be read at .*AssertionError"),
        (np.float32(1), "type float32"),
    ],
)
def test_arrays_that_would_be_misread(lazy, message):
    with pytest.raises(GpuLabError, match=message):
        read(lazy)


def test_an_array_on_the_device_is_refused(device):
    for array in (gpulab.load(CUBE), cuda.to_device(CUBE)):
        with pytest.raises(GpuLabError, match=r"on the host.*x\.get\(\)"):
            read(array)


def test_a_sliceable_goes_through_the_engine(device):
    got = gpulab.process(Lazy(CUBE.astype(">f4")), ops.Axpb(2, 1), channel=4, chunk_size=199).value
    np.testing.assert_array_equal(got, 2 * CUBE[..., 4] + 1, strict=True)


@pytest.mark.parametrize("how", [{}, {"chunks": (2, 3, 6), "compression": "gzip"}])
@pytest.mark.parametrize("dtype", [">f4", "i2", "c8", "?"])
def test_hdf5_as_an_object_and_by_path(tmp_path, h5py, how, dtype):
    with h5py.File(path := tmp_path / "x.dat", "w", userblock_size=512) as file:
        dataset = file.create_dataset("run/cube", data=CUBE.astype(dtype), **how)
        np.testing.assert_array_equal(read(dataset), expected := dataset[()])
        reference = pickle.dumps(open_source(dataset, SourceOptions()).reference)
    np.testing.assert_array_equal(read(pickle.loads(reference)), expected)
    np.testing.assert_array_equal(read(path, channel=1), expected[..., 1])
    with open_source(path, SourceOptions(dataset="/run/cube")) as source:
        assert not (how and source.preadable)
    h5py.File(path, "w").close()  # Which fails while anything has it open.
    with pytest.raises(GpuLabError, match="file is closed"):
        read(dataset)


def test_hdf5_datasets_that_do_not_lie_bare_in_their_file(tmp_path, h5py):
    with h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["cube"] = CUBE
    view = h5py.VirtualLayout(CUBE.shape, "f4")
    view[:] = h5py.VirtualSource("other.h5", "cube", CUBE.shape)
    with h5py.File(path := tmp_path / "x.h5", "w", userblock_size=512) as file:
        file.create_dataset("unwritten", (3,), "f4", fillvalue=7)
        file["link"] = h5py.ExternalLink("other.h5", "cube")
        file.create_virtual_dataset("view", view)
    assert read(path, dataset="unwritten").tolist() == [7, 7, 7]
    for name in ("link", "view"):
        np.testing.assert_array_equal(read(path, dataset=name), CUBE)
        with open_source(path, SourceOptions(dataset=name)) as source:
            assert sorted(source.identities.values()) == [str(other), str(path)]


def test_choosing_an_hdf5_dataset(tmp_path, h5py):
    with h5py.File(path := tmp_path / "x.nc", "w") as file:
        file["a"], file["g/b"], file["title"] = CUBE, [1, 2], "text"
        file["g/b"].attrs["scale_factor"] = [0.5]
    for name, message in [
        (None, r'several arrays: a, g/b, title.*--dataset "a"'),
        ("g", "no array 'g'. It holds: a, g/b"),
        ("title", "Python objects"),
    ]:
        with pytest.raises(GpuLabError, match=message):
            read(path, dataset=name)
    with pytest.warns(GpuLabWarning, match="scale_factor.*as stored"):
        assert read(path, dataset="g/b").tolist() == [1, 2]
    with pytest.raises(GpuLabError, match=r"HDF5 header.*truncated.*--raw"):
        read(write(tmp_path / "cut.h5", path.read_bytes()[:900]))
    with pytest.raises(GpuLabError, match="no datasets"):
        read(write(tmp_path / "x.bin", CUBE), dtype="f4", dataset="a")


@pytest.mark.parametrize("key", ["_FillValue", "missing_value"])
def test_a_number_that_marks_missing_items_is_warned_of_once(tmp_path, h5py, key):
    with h5py.File(path := tmp_path / "x.nc", "w") as file:
        for name, mark in {"sst": 1e20, "nan": np.nan}.items():
            file.create_dataset(name, data=CUBE).attrs[key] = np.float32([mark])
    for source in (path, [path] * 3):
        with pytest.warns(GpuLabWarning, match=rf"{key} of 1e\+20.*xarray") as caught:
            read(source, dataset="sst")
        assert len(caught) == 1
        read(source, dataset="nan")
    with pytest.warns(GpuLabWarning, match=f"{key} of -999"):
        read(Lazy(CUBE, attrs={key: -999}))


def test_hdf5_without_h5py_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(GpuLabError, match=r"pip install h5py.*--extra hdf5"):
        read(write(tmp_path / "x", b"\x89HDF\r\n\x1a\n", CUBE))
    assert read(Lazy(CUBE)).shape == CUBE.shape


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_as_an_object_and_by_path(tmp_path, zarr, version):
    group = zarr.open_group(path := tmp_path / "x.zarr", mode="w", zarr_format=version)
    array = group.create_array("run/cube", data=CUBE, chunks=(4, 10, 3))
    for source, dataset in [(array, None), (path, None), (path, "run/cube"), (path / "run", None)]:
        np.testing.assert_array_equal(read(source, dataset=dataset), CUBE)
    with pytest.raises(GpuLabError, match=r"no array 'cube'\. It holds: run/cube"):
        read(path, dataset="cube")
    with pytest.raises(GpuLabError, match="inside the source"):
        gpulab.process(array, ops.Copy(), out=path / "run" / "cube" / "zarr.json")
    before = fingerprint(open_source(array, SourceOptions()))
    assert fingerprint(open_source(path / "run/cube", SourceOptions())) == before
    array[6, 9, 5] = -1
    assert fingerprint(open_source(array, SourceOptions())) != before


def test_damaged_zarr_metadata(tmp_path, zarr):
    for content, message in [(b"{", "cannot be read"), (bytes(17 << 20), "limit of 16 MiB")]:
        write(tmp_path / "zarr.json", content)
        with pytest.raises(GpuLabError, match=message):
            read(tmp_path)
