import errno
import os
import shutil
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from gpulab import GpuLabError, GpuLabWarning, saving
from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sinks import check_output, open_sink, stored_layout
from gpulab.engine.sources import SourceOptions, open_source

pytestmark = pytest.mark.filterwarnings("error")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")

GRID = np.arange(6000.0).reshape(60, 100)
FORM = Layout(Encoding(GRID.dtype), GRID.shape)


@pytest.fixture(params=["native", "portable"])
def system(request, monkeypatch):
    """This system as it is, and with only the calls that Windows has."""
    if request.param == "portable":
        for name in ("O_TMPFILE", "pwrite", "posix_fallocate", "posix_fadvise"):
            monkeypatch.delattr(os, name, raising=False)


def fill(sink, array=GRID, order="C"):
    stored = array.astype(sink.stored_dtype).ravel(order).view(np.uint8)
    starts = reversed(range(0, stored.size, 199))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda at: sink.write_from(stored[at : at + 199], at), starts))


def save(out, array=GRID, order="C", byte_order=None, **options):
    layout = stored_layout(out, array.shape, array.dtype, order, byte_order)
    with open_sink(out, layout, **options) as sink:
        fill(sink, array, order)
    return sink.value


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("byte_order", "dtype"), [(None, "=f8"), ("big", ">f8"), ("<", "<f8")])
def test_npy_and_raw(tmp_path, system, order, byte_order, dtype):
    saved = np.load(save(tmp_path / "é x.NPY", order=order, byte_order=byte_order))
    np.testing.assert_array_equal(saved, GRID.astype(dtype), strict=True)
    raw = save(str(tmp_path / "x.bin"), order=order, byte_order=byte_order)
    assert raw.read_bytes() == GRID.astype(dtype).tobytes(order)
    assert sorted(os.listdir(tmp_path)) == ["x.bin", "é x.NPY"]


def test_nothing_and_one_item(tmp_path, system):
    assert np.load(save(tmp_path / "none.npy", np.empty((0, 3)))).shape == (0, 3)
    assert np.load(save(tmp_path / "one.npy", np.array(2.5))) == 2.5
    assert save(tmp_path / ("n" * 250), np.empty(0)).read_bytes() == b""


@pytest.mark.parametrize("earlier", [{}, {"x.bin": b"earlier"}])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, ValueError])
def test_a_failed_run_changes_nothing(tmp_path, system, earlier, fault):
    def run():
        with open_sink(tmp_path / "x.bin", FORM) as sink:
            fill(sink)
            assert contents(tmp_path).get("x.bin") == earlier.get("x.bin")
            raise fault

    for name, content in earlier.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(fault):
        run()
    assert contents(tmp_path) == earlier


@posix
def test_a_failure_does_not_wait_while_a_huge_draft_is_freed(tmp_path, system, monkeypatch):
    may_close, closed, close = threading.Event(), [], saving.AtomicFile._close
    monkeypatch.setattr(saving, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(
        saving.AtomicFile, "_close", lambda it: closed.append(may_close.wait(30) and close(it))
    )
    open_sink(tmp_path / "x", FORM).discard(KeyboardInterrupt())
    assert (closed, contents(tmp_path)) == ([], {})
    threading.Timer(0.05, may_close.set).start()
    with open_sink(tmp_path / "x", FORM) as sink:
        assert closed  # The next run has the space back.
        fill(sink)


def test_a_run_that_skipped_bytes_is_not_passed_off_as_whole(tmp_path, system):
    with (
        pytest.raises(GpuLabError, match="800 bytes short"),
        open_sink(tmp_path / "x", FORM) as to,
    ):
        fill(to, GRID[:-1])
    assert contents(tmp_path) == {}


@posix
@pytest.mark.parametrize("nameless", [True, False])
@pytest.mark.parametrize("call", ["posix_fallocate", "pwrite", "fsync", "replace"])
def test_a_disk_that_fills_at_any_step(tmp_path, monkeypatch, call, nameless):
    (tmp_path / "x.npy").write_bytes(b"earlier")
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    monkeypatch.setattr(os, call, failing(errno.ENOSPC), raising=False)
    with pytest.raises(GpuLabError, match=r"No space left.*left as it was. Free some space"):
        save(tmp_path / "x.npy")
    assert contents(tmp_path) == {"x.npy": b"earlier"}


@posix
def test_short_writes_on_a_file_system_that_cannot_reserve(tmp_path, monkeypatch):
    real = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, start: real(file, data[:50], start))
    monkeypatch.setattr(os, "posix_fallocate", failing(errno.EOPNOTSUPP), raising=False)
    assert np.array_equal(np.load(save(tmp_path / "x.npy")), GRID)


@posix
@pytest.mark.parametrize(("replacing", "durable"), [(False, False), (True, False), (False, True)])
def test_data_reach_the_disk_before_the_name_does(
    tmp_path, system, monkeypatch, replacing, durable
):
    if replacing:
        (tmp_path / "x").touch()
    steps, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *names: steps.append("name") or replace(*names))
    monkeypatch.setattr(os, "fsync", lambda file: steps.append(stat.S_IFMT(os.stat(file).st_mode)))
    save(tmp_path / "x", durable=durable)
    assert steps == ([stat.S_IFREG, "name", stat.S_IFDIR] if replacing or durable else ["name"])


_WRITE_AND_WAIT = """
import os, sys
import numpy as np
from gpulab.engine.sinks import open_sink, stored_layout

if sys.argv[2] == "named":
    vars(os).pop("O_TMPFILE", None)
with open_sink(sys.argv[1], stored_layout(None, (1000,), "u1", "C", None)) as sink:
    sink.write_from(np.ones(500, "u1"), 0)
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("kind", ["native", "named"])
def test_a_killed_run_is_cleared_away_and_a_live_one_is_not(tmp_path, kind):
    earlier = {"x": b"earlier", ".gpulab-mine.partial": b"not a draft"}
    for name, content in earlier.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", _WRITE_AND_WAIT, tmp_path / "x", kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline()
        during = sorted(os.listdir(tmp_path))
        save(tmp_path / "other").unlink()
        assert sorted(os.listdir(tmp_path)) == during
        child.kill()
    assert len(during) == 3 or kind == "native"
    save(tmp_path / "other").unlink()
    assert contents(tmp_path) == earlier


@posix
def test_links_and_permissions_are_kept(tmp_path, system):
    real, link, plain = tmp_path / "real", tmp_path / "link", tmp_path / "plain"
    plain.touch()
    link.symlink_to(real)
    save(link, GRID[:1])
    assert real.stat().st_mode == plain.stat().st_mode
    real.chmod(0o640)
    assert save(link) == link
    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (GRID.tobytes(), 0o640)


@posix
@pytest.mark.parametrize("attempt", [open_sink, check_output])
class TestRefusals:
    def test_the_source_by_any_link(self, tmp_path, attempt):
        np.save(path := tmp_path / "x.npy", GRID)
        (tmp_path / "soft").symlink_to(path)
        (tmp_path / "hard").hardlink_to(path)
        (tmp_path / "here").symlink_to(tmp_path)
        for given in (path, np.load(path, mmap_mode="r")[3:]):
            with open_source(given, SourceOptions()) as source:
                for name in ("x.npy", "soft", "hard", "here/x.npy"):
                    with pytest.raises(GpuLabError, match="same file as the source"):
                        attempt(tmp_path / name, FORM, sources=[source])

    def test_places_that_cannot_hold_a_file(self, tmp_path, attempt):
        os.mkfifo(tmp_path / "pipe")
        (tmp_path / "file").touch()
        (tmp_path / "loop").symlink_to("loop")
        for name, message in {
            "": "is a folder",
            "new/": "is a folder",
            "absent/x": "no folder .*absent",
            "file/x": "no folder .*file",
            "pipe": "a device, a pipe",
            "loop": "cannot be written",
            "n" * 300: "too long",
        }.items():
            with pytest.raises(GpuLabError, match=message):
                attempt(f"{tmp_path}/{name}", FORM)
        assert sorted(os.listdir(tmp_path)) == ["file", "loop", "pipe"]

    def test_what_may_not_be_written(self, tmp_path, attempt, monkeypatch):
        (tmp_path / "old").touch()
        monkeypatch.setattr(os, "access", lambda *args: False)  # Root may write anywhere.
        for name, message in {"old": "read-only", "new": "may not write in the folder"}.items():
            with pytest.raises(GpuLabError, match=message):
                attempt(tmp_path / name, FORM)

    def test_more_than_the_disk_holds(self, tmp_path, attempt, monkeypatch):
        with pytest.raises(GpuLabError, match=r"takes 8192 TiB.*has only .* free"):
            attempt(tmp_path / "x", Layout(FORM.encoding, (2**50,)))
        disk = SimpleNamespace(total=10**9, free=GRID.nbytes)
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: disk)
        with pytest.raises(GpuLabError, match="Free some space"):  # The header counts too.
            attempt(tmp_path / "x.npy", FORM)


def test_a_check_touches_nothing(tmp_path):
    check_output(tmp_path / "x.npy", FORM)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["x.CSV", "x.flac", "x.zarr"])
def test_a_name_that_promises_another_format(tmp_path, name):
    with pytest.warns(GpuLabWarning, match="bare float64 items"):
        save(tmp_path / name)
