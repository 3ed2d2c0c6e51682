"""The compiled loop, on the real driver or on a stand-in for it."""

import _thread
import ctypes
import errno
import os
import sys
import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import psutil
import pytest

import gpulab
from gpulab import GpuLabError, GpuLabWarning, KernelError, RaceError, ops
from gpulab.engine.loop import run as portable_loop
from gpulab.profiles import find_profile
from tests.engine.stand_in_driver import StandInDriver, address_of, c_function

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The tuned path is Linux only.")

X = np.random.default_rng(0).normal(size=30_011).astype(">f4")
SETTINGS = {"dtype": ">f4", "chunk_size": 199 * 4, "readers": 5, "streams": 3}


@pytest.fixture(autouse=True)
def only_the_tuned_path(monkeypatch):
    monkeypatch.setattr("gpulab.engine.plan.TUNED_MIN_BYTES", 0)
    monkeypatch.setattr("gpulab.engine.plan.PIECE_BYTES", 300)  # three to a chunk of SETTINGS
    monkeypatch.setattr("gpulab.engine.plan.QUEUED_BYTES", 3000)
    monkeypatch.setattr(
        "gpulab.engine.loop.run", lambda *args: pytest.fail("the portable loop ran")
    )


@pytest.fixture
def stand_in(virtual, monkeypatch):
    return StandInDriver(virtual, monkeypatch)


@pytest.fixture
def driven(device, monkeypatch):
    if device.kind == "virtual":
        StandInDriver(device, monkeypatch)


@pytest.fixture
def path(tmp_path):
    X.tofile(tmp_path / "x.bin")
    return tmp_path / "x.bin"


@pytest.fixture
def replace_pread(monkeypatch):
    from gpulab.engine import tuned

    real, alive = tuned.libc(), []

    def replace(function):
        pread = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(real["pread64"])
        alive.append(c_function(lambda *args: function(pread, *args), 4))
        monkeypatch.setattr(tuned, "libc", lambda: real | {"pread64": address_of(alive[0])})

    return replace


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">c16", "u1", ">i2"])  # the last two: whole chunks
@pytest.mark.parametrize(("readers", "streams"), [(1, 3), (4, 4), (5, 2)])
def test_results_are_numpys(driven, tmp_path, dtype, readers, streams):
    x = (np.abs(X[:5003]) * 40).astype(dtype)
    np.save(tmp_path / "x.npy", x)
    settings = {"chunk_size": 199 * x.itemsize, "readers": readers, "streams": streams}
    np.testing.assert_array_equal(gpulab.load(tmp_path / "x.npy", **settings).get(), x)
    found = gpulab.process(tmp_path / "x.npy", ops.Stats(), **settings).value
    wide = x.astype(np.result_type(x.dtype, np.float64))
    assert (found.count, found.nan_count) == (x.size, 0)
    assert (found.sum, found.std) == pytest.approx((wide.sum(), wide.std()), rel=1e-12)


@pytest.fixture
def plan_on(tmp_path, monkeypatch):
    """The plan for `Stats` of 2 GiB, were there a driver on a profile's machine."""

    def plan(profile):
        monkeypatch.undo()
        with open(tmp_path / "x", "wb") as file:
            file.truncate(1 << 31)
        with gpulab.use(profile) as device, gpulab.trace(dry_run=True):
            monkeypatch.setattr(device, "driver", lambda: "one")
            monkeypatch.setattr("gpulab.engine.running.run", lambda *args: (None, 0))
            return gpulab.process(tmp_path / "x", ops.Stats(), dtype="f4").plan

    return plan


@pytest.mark.parametrize(("read_rate", "pieces"), [(0.7, 1), (0.9, 16), (2, 16)])
def test_auto_suits_the_slower_of_host_and_link(virtual, plan_on, read_rate, pieces):
    profile = virtual.profile
    host = replace(profile.host, cores=16, parallel_read_rate=read_rate * profile.link.h2d_rate)
    plan = plan_on(replace(profile, host=host))
    assert (plan.tuned, plan.pieces, plan.readers) == (True, pieces, 16)
    assert plan.depth % plan.streams == 0, "or neighbours would share a stream as the ring turns"


def test_only_a_calibration_of_ones_own_marks_the_host_as_slow(plan_on):
    shipped = find_profile("h100")
    assert shipped.host.parallel_read_rate < shipped.link.h2d_rate
    own = replace(shipped, calibrated="2027-01-01")
    assert (plan_on(shipped).pieces, plan_on(own).pieces) == (16, 1)


def test_one_channel_is_picked_out(driven, path):
    loaded = gpulab.load(path, offset=8, channels=3, channel=2, **SETTINGS)
    np.testing.assert_array_equal(loaded.get(), X[2:][2::3])


def test_short_and_interrupted_reads_are_finished(driven, path, replace_pread):
    interrupted = set()

    def grudging(pread, fd, buffer, nbytes, offset):
        if offset in interrupted:
            return pread(fd, buffer, min(nbytes, 333), offset)
        interrupted.add(offset)
        ctypes.set_errno(errno.EINTR)
        return -1

    replace_pread(grudging)
    np.testing.assert_array_equal(gpulab.load(path, **SETTINGS).get(), X)


def test_the_others_take_over_from_a_slow_reader(driven, path, replace_pread):
    reads, slow = Counter(), {}

    def uneven(pread, *args):
        reader = threading.get_native_id()
        reads[reader] += 1
        if slow.setdefault("reader", reader) == reader:
            while reads.total() < 181 and time.monotonic() < deadline:
                time.sleep(0.01)
        return pread(*args)

    settings = SETTINGS | {"chunk_size": 150 * 4}  # 201 whole chunks, 40 to each reader's slots
    expected, deadline = gpulab.process(path, ops.Stats(), **settings), time.monotonic() + 60
    replace_pread(uneven)
    assert gpulab.process(path, ops.Stats(), **settings).value == expected.value
    assert reads.total() == expected.plan.chunks
    assert reads[slow["reader"]] <= 21, "only the slot that it was holding"


def test_a_failed_read_is_reported(driven, path, replace_pread):
    def failing(pread, fd, buffer, nbytes, offset):
        ctypes.set_errno(errno.EIO)
        return -1 if offset > 50_000 else pread(fd, buffer, nbytes, offset)

    replace_pread(failing)
    with pytest.raises(GpuLabError, match=os.strerror(errno.EIO)):
        gpulab.load(path, **SETTINGS)


def test_a_file_that_shrinks_is_reported(driven, path, replace_pread):
    replace_pread(lambda pread, *args: os.truncate(path, 50_000) or pread(*args))
    with pytest.raises(GpuLabError, match="shrank"):
        gpulab.process(path, ops.Stats(), **SETTINGS)


def test_an_interrupt_stops_the_readers(driven, path, replace_pread):
    reads, readers = [], set()

    def slow(pread, *args):
        reads.append(args)
        readers.add(threading.get_native_id())
        if args[-1] == 0:
            _thread.interrupt_main()
        time.sleep(0.1)
        return pread(*args)

    replace_pread(slow)
    with pytest.raises(KeyboardInterrupt):
        gpulab.load(path, **SETTINGS)
    stopped_at = len(reads)
    time.sleep(0.3)
    assert len(reads) == stopped_at < 200, "of 453"
    assert not readers & {thread.id for thread in psutil.Process().threads()}


def test_the_wrong_byte_order_is_still_noticed(driven, path):
    with pytest.warns(GpuLabWarning, match="probably big-endian"):
        gpulab.load(path, **SETTINGS | {"dtype": "<f4"})


def test_a_driver_error_is_reported_and_stops_the_run(stand_in, path, monkeypatch):
    def fault(*args):
        raise KernelError("a fault")

    monkeypatch.setattr(stand_in.device, "launch", fault)
    with pytest.raises(KernelError, match="a fault"):
        gpulab.load(path, **SETTINGS)
    assert stand_in.uploads < 10, "of 151"


def test_the_stand_in_would_see_a_missing_wait(stand_in, path):
    nothing = c_function(lambda event: 0, 1)
    stand_in.calls = stand_in.calls._replace(cuEventSynchronize=address_of(nothing))
    with pytest.raises(RaceError):
        gpulab.load(path, **SETTINGS)


def test_every_read_is_stamped(stand_in, path):
    gpulab.load(path, **SETTINGS)
    assert [record.chunk for record in stand_in.stamps] == sorted([*range(151)] * 3)
    assert sum(record.nbytes for record in stand_in.stamps) == X.nbytes
    assert all(0 < record.read_start < record.read_end for record in stand_in.stamps)
    assert [s.chunk for s in stand_in.stamps if s.issued > s.read_end] == list(range(151))


def test_the_portable_loop_gives_the_same_on_the_same_plan(stand_in, path, monkeypatch):
    tuned = gpulab.process(path, ops.Stats(), **SETTINGS)
    monkeypatch.undo()
    monkeypatch.setattr("gpulab.engine.running.plan_for", lambda *args: tuned.plan)
    assert gpulab.process(path, ops.Stats(), **SETTINGS).value == tuned.value


def test_a_trace_sees_every_chunk(gpu, path):
    with gpulab.trace() as timeline:
        gpulab.load(path, **SETTINGS)
    for kind, each in (("read", 3), ("h2d", 1), ("kernel", 1)):
        chunks = [span.chunk for span in timeline.spans if span.kind == kind]
        assert sorted(chunks) == sorted([*range(151)] * each)


def test_the_portable_loop_takes_over_if_this_one_cannot_be_loaded(driven, path, monkeypatch):
    monkeypatch.setattr("gpulab.engine.loop.run", portable_loop)
    monkeypatch.delitem(vars(gpulab.engine), "tuned", raising=False)
    monkeypatch.setitem(sys.modules, "gpulab.engine.tuned", None)
    with pytest.warns(GpuLabWarning, match="slower one.*NUMBA_CACHE_DIR"):
        np.testing.assert_array_equal(gpulab.load(path, **SETTINGS).get(), X)


def test_the_portable_loop_runs_where_numba_is_switched_off(driven, path, monkeypatch):
    monkeypatch.setattr("gpulab.engine.loop.run", portable_loop)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert not gpulab.process(path, ops.Stats(), **SETTINGS).plan.tuned
