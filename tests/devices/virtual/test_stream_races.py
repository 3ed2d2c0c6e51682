"""Races as a learner meets them, through `gpulab.cuda`."""

import copy
import io
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpulab
from gpulab import RaceError, cuda
from gpulab.devices.base import HostJob
from gpulab.devices.virtual import VirtualDevice
from gpulab.profiles import find_profile

N = 1000


@pytest.fixture
def lab():
    with gpulab.use(VirtualDevice(find_profile(None))) as device:
        host = cuda.pinned_array(N, "f4")
        host[:] = np.arange(N)
        array = cuda.to_device(np.ones(N, "f4"))
        yield SimpleNamespace(
            device=device, host=host, array=array, a=cuda.stream(), b=cuda.stream()
        )


@cuda.jit
def add_one(x, start, stop):
    i = start + cuda.grid(1)
    if i < stop:
        x[i] += 1


def test_a_kernel_that_does_not_wait_for_its_upload(lab):
    lab.array.copy_to_device(lab.host, stream=lab.a)
    with pytest.raises(RaceError) as caught:
        add_one[1, 32, lab.b](lab.array, 10, 20)
    for words in (
        "upload in stream 1 writes",
        "lab.array.copy_to_device(lab.host, stream=lab.a)",
        "kernel add_one in stream 2",
        "add_one[1, 32, lab.b](lab.array, 10, 20)",
        "bytes 40 to 80 of the device array made at",
        "array = cuda.to_device",
        "event.wait(",
    ):
        assert words in str(caught.value)
    assert (caught.value.first.kind, caught.value.second.kind) == ("h2d", "kernel")
    assert [span.kind for span in caught.value.spans] == ["h2d", "kernel"]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@cuda.jit
def tally(counts):
    cuda.atomic.add(counts, cuda.grid(1), 1)


def test_kernels_in_several_streams_may_add_atomically_to_one_array(lab):
    tally[1, N, lab.a](lab.array)
    tally[1, N, lab.b](lab.array)
    assert (lab.array.copy_to_host() == 3).all()


def test_atomics_race_with_every_plain_access(lab):
    tally[1, N, lab.a](lab.array)
    tally[1, N, lab.b](lab.array)
    with pytest.raises(RaceError, match="tally in stream 1"):
        lab.array.copy_to_host(lab.host, stream=lab.b)
    add_one[1, N, lab.a](lab.array, 0, N)
    tally[1, N, lab.a](lab.array)
    with pytest.raises(RaceError, match=r"add_one in stream 1 writes.*\n.*tally .* reads"):
        tally[1, N, lab.b](lab.array)


def test_a_cell_that_shows_a_download_in_flight_is_told_so(lab):
    from IPython.lib.pretty import pretty

    with pytest.raises(RaceError, match=r"to show this line's value\) reads, at .*: pretty\("):
        pretty(lab.array.copy_to_host(lab.host, stream=lab.a))


def test_a_device_buffer_reused_too_early(lab):
    lab.array.copy_to_host(lab.host, stream=lab.a)
    with pytest.raises(RaceError, match="upload overwrites memory that the download may still"):
        lab.array.copy_to_device(np.zeros(N, "f4"), stream=lab.b)


def test_kernels_on_one_array_race_only_if_they_touch_the_same_items(lab):
    add_one[2, 256, lab.a](lab.array, 0, 500)
    add_one[2, 256, lab.b](lab.array, 500, N)
    with pytest.raises(RaceError, match="bytes 1,996 to 2,000"):
        add_one[1, 32, lab.b](lab.array, 499, 501)


def test_a_pageable_upload_has_not_arrived_when_it_returns(lab):
    lab.array.copy_to_device(np.zeros(N, "f4"), stream=lab.a)
    with pytest.raises(RaceError):
        lab.array.copy_to_host(stream=lab.b)


def test_a_wait_covers_only_what_came_before_its_record(lab):
    early = cuda.event()
    early.record(lab.a)
    lab.array.copy_to_device(lab.host, stream=lab.a)
    early.wait(lab.b)
    early.record(lab.a)
    with pytest.raises(RaceError):
        lab.array.copy_to_host(stream=lab.b)


def test_a_race_does_not_depend_on_the_timing(lab):
    lab.array.copy_to_host(lab.host, stream=lab.a)
    cuda.to_device(np.zeros(1 << 22), stream=lab.b)
    lab.b.synchronize()
    with pytest.raises(RaceError, match=r"stream\.synchronize\(\) on the download's stream"):
        lab.host.sum()


def assign(target, key, value):
    target[key] = value


WRITES = {
    "slice": lambda host: assign(host, slice(5, 9), 0),
    "same values": lambda host: assign(host, ..., np.arange(N)),
    "mask": lambda host: assign(host, np.arange(N) == 7, 0),
    "view": lambda host: host.reshape(10, -1).T.view("i4").fill(0),
    "in place": lambda host: host.__imul__(2),
    "out": lambda host: np.negative(np.ones(N, "f4"), out=host),
    "at": lambda host: np.add.at(host, [3], 1),
    "copyto": lambda host: np.copyto(host, 0),
    "sort": lambda host: host.sort(),
}
HIDDEN_WRITES = {
    "readinto": lambda host: io.BytesIO(b"\1" * 40).readinto(host),
    "memoryview": lambda host: io.BytesIO(b"\1" * 40).readinto(memoryview(host).cast("B")),
    "asarray": lambda host: np.asarray(host).fill(-2),
    "generator": lambda host: np.random.default_rng(0).random(dtype="f4", out=host),
}
READS = {
    "item": lambda host: host[3],
    "gather": lambda host: host[[3, 4]],
    "loop": lambda host: next(iter(host)),
    "arithmetic": lambda host: host + 1,
    "method": lambda host: host.mean(),
    "function": lambda host: np.allclose(host, 1),
    "concatenate": lambda host: np.concatenate([host[:2], host[2:]]),
    "copy": copy.deepcopy,
    "assertion": lambda host: np.testing.assert_allclose(host, np.arange(N)),
    "print": str,
}
LOOKS = (len, np.shape, np.empty_like, lambda host: np.array_split(host[::2].reshape(2, -1), 2))


@pytest.mark.parametrize("write", WRITES)
def test_a_refill_in_flight_is_caught_at_its_line(lab, write):
    lab.array.copy_to_device(lab.host, stream=lab.a)
    with pytest.raises(RaceError, match="host overwrites memory that the upload") as caught:
        WRITES[write](lab.host)
    assert caught.value.second.line.file == __file__
    assert lab.host.tolist() == list(range(N))


@pytest.mark.parametrize("direction", ["copy_to_device", "copy_to_host"])
@pytest.mark.parametrize("write", HIDDEN_WRITES)
def test_a_hidden_write_is_caught_by_the_next_wait(lab, write, direction):
    def refill():
        getattr(lab.array, direction)(lab.host, stream=lab.a)
        HIDDEN_WRITES[write](lab.host)
        lab.a.synchronize()

    with pytest.raises(RaceError, match="host overwrites") as caught:
        refill()
    if write in ("readinto", "memoryview") and sys.version_info >= (3, 12):
        assert "readinto" in caught.value.second.line.text


@pytest.mark.skipif(sys.version_info < (3, 12), reason="a class cannot see its buffer being taken")
def test_files_are_seen_to_use_a_pinned_array_whatever_the_bytes(lab):
    lab.array.copy_to_device(lab.host, stream=lab.a)
    io.BytesIO(lab.host.tobytes()).readinto(lab.host)
    with pytest.raises(RaceError, match="readinto"):
        lab.a.synchronize()
    lab.array.copy_to_host(lab.host, stream=lab.a)
    with pytest.raises(RaceError, match="host reads"):
        io.BytesIO().write(lab.host)


def test_a_hidden_refill_is_caught_even_if_it_is_undone_before_the_wait(lab):
    lab.array.copy_to_device(lab.host, stream=lab.a)
    np.asarray(lab.host)[0] = 7
    with pytest.raises(RaceError):
        lab.array.copy_to_device(lab.host, stream=lab.a)


@pytest.mark.parametrize("read", READS)
def test_a_result_read_early_is_caught_and_a_source_may_be_read(lab, read):
    lab.array.copy_to_device(lab.host, stream=lab.a)
    assert type(READS[read](lab.host)) is not type(lab.host)
    lab.array.copy_to_host(lab.host, stream=lab.a)
    with pytest.raises(RaceError, match="host reads memory that the download") as caught:
        READS[read](lab.host)
    assert caught.value.second.line.file == __file__


def test_a_hidden_read_finds_nans_until_the_wait(lab):
    lab.array.copy_to_host(lab.host, stream=lab.a)
    for look in LOOKS:
        look(lab.host)
    alias = np.frombuffer(lab.host, "f4")
    assert np.isnan(alias).all()
    lab.a.synchronize()
    assert (alias == 1).all()


def test_the_host_may_use_the_items_that_no_copy_does(lab):
    lab.array[:100].copy_to_host(lab.host[400:500], stream=lab.a)
    table = lab.host.reshape(2, 500)
    table[:, :400] = 2
    table[::-1, 399::-1] += 1
    lab.host[[399, 500]] = 4
    assert (lab.host[0], lab.host[-1], table[1, 0]) == (3, N - 1, 4)
    with pytest.raises(RaceError, match="bytes 1,600 to 1,604 of the pinned array"):
        table[::-1, 400] = 0


def test_a_plain_array_is_watched_while_it_is_pinned(lab):
    plain = np.zeros(N, "f4")
    with cuda.pinned(plain):
        lab.array.copy_to_device(plain, stream=lab.a)
        plain[5] = 1
        with pytest.raises(RaceError, match=r"array pinned at .*cuda\.pinned\(plain\)"):
            cuda.synchronize()


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_copies_in_one_stream_give_what_numpy_gives(lab, seed, monkeypatch):
    monkeypatch.setattr("gpulab.devices.virtual.in_flight._PIECE_BYTES", 400)
    rng, host, array = np.random.default_rng(seed), np.arange(N, dtype="f4"), np.ones(N, "f4")
    events = []
    for _ in range(30):
        count = rng.integers(1, N // 2)
        here, there = (slice(start, start + count) for start in rng.integers(N - count, size=2))
        if rng.random() < 0.5:
            lab.array[there].copy_to_device(lab.host[here], stream=lab.a)
            array[there] = host[here]
        else:
            lab.array[there].copy_to_host(lab.host[here], stream=lab.a)
            host[here] = array[there]
        events.append(cuda.event())
        events[-1].record(lab.a)
        if rng.random() < 0.2:
            events[rng.integers(len(events))].synchronize()
    np.testing.assert_array_equal(lab.array.copy_to_host(), array)
    np.testing.assert_array_equal(lab.host, host)


def test_jobs_are_ordered_only_by_what_they_wait_for(lab):
    job = HostJob("read", lambda: lab.host.fill(0), lab.host, lab.device.default_stream, 0)
    with lab.device.workers(1) as workers:
        workers.submit(job, [workers.submit(job)])
        with pytest.raises(RaceError, match="Wait for the file read's task"):
            workers.submit(job)
        lab.array.copy_to_device(lab.host, stream=lab.a)
        with pytest.raises(RaceError, match="that event in `after`"):
            workers.submit(job)


def test_a_race_leaves_the_timeline_filled(lab):
    timelines = []

    def traced():
        with gpulab.trace() as timeline:
            timelines.append(timeline)
            cuda.to_device(np.ones(9), stream=lab.b)
            lab.array.copy_to_host(lab.host, stream=lab.a)
            lab.host.max()

    with pytest.raises(RaceError, match="download in stream 2") as caught:
        traced()
    assert [span.kind for span in timelines[0].spans] == ["h2d", "d2h", "host"]
    assert list(caught.value.spans) == timelines[0].spans[1:] == caught.value.timeline.spans[1:]


def test_after_a_race_the_mended_code_runs(lab):
    lab.array.copy_to_host(lab.host, stream=lab.a)
    with pytest.raises(RaceError):
        lab.host.max()
    lab.host += 1
    lab.array.copy_to_device(lab.host, stream=lab.b)
    assert (lab.array.copy_to_host(stream=lab.b) == 2).all()


CELLS = [
    "from gpulab import cuda; host, stream = cuda.pinned_array(4), cuda.stream()",
    "cuda.device_array(4).copy_to_host(host, stream=stream); 1 / 0",
    "host[:] = 1",
    "_ = cuda.device_array(4).copy_to_host(host, stream=stream)",
    "host[:] = 1",
]


def test_a_cell_is_not_blamed_for_the_work_of_one_that_failed():
    """In a process of its own, since a shell changes the builtins for good."""
    program = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
print(*[type(shell.run_cell(cell).error_in_exec).__name__ for cell in {CELLS}])
"""
    environment = os.environ | {"GPULAB_DEVICE": "virtual"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    errors = output.split()[-len(CELLS) :]
    assert errors == ["NoneType", "ZeroDivisionError", "NoneType", "NoneType", "StreamRaceError"]
