"""The Device interface: what must hold on the real GPU and on the virtual one alike."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulab
from gpulab.devices.base import HostJob
from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualDevice
from gpulab.errors import GpuLabError, OutOfMemoryError
from gpulab.units import MiB
from tests.devices.launches import doubling


def uploaded(device, values):
    array = device.allocate(values.shape, values.dtype)
    device.copy(array, values, device.default_stream)
    device.synchronize()
    return array


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c16"])
@pytest.mark.parametrize("count", [0, 1, 199, 300_001])
def test_bytes_come_back_as_they_went(device, count, dtype, pinned):
    allocate = device.allocate_pinned if pinned else np.empty
    source, target, stream = allocate(count, dtype), allocate(count, dtype), device.stream()
    source[:] = np.arange(count) % 251
    first, second = device.allocate(count, dtype), device.allocate(count, dtype)
    for to, origin in ((first, source), (second, first), (target, second)):
        device.copy(to, origin, stream)
    device.synchronize(stream)
    np.testing.assert_array_equal(target, np.arange(count) % 251)


def test_views_share_memory_and_have_numpys_layout(device):
    values = np.arange(24, dtype="i4").reshape(4, 6)
    array = uploaded(device, values)
    for view in (
        lambda a: a[1:3],
        lambda a: a[:, ::2],
        lambda a: a[2],
        lambda a: a.view("u1"),
        lambda a: a.reshape((2, 12)),
        lambda a: a.transpose(1, 0),
    ):
        assert (view(array).shape, view(array).strides) == (
            view(values).shape,
            view(values).strides,
        )
        np.testing.assert_array_equal(view(array).get(), view(values))
    device.copy(array[1], np.zeros(6, "i4"), device.default_stream)
    assert array.get().sum(axis=1).tolist() == [15, 0, 87, 123]
    assert (len(array), array.ndim, array.size, array.nbytes) == (4, 2, 24, 96)


def test_a_fortran_array_is_filled_in_the_order_of_memory(device):
    array = device.allocate((2, 3), "i4", "F")
    device.copy(array.reshape(-1, order="F"), np.arange(6, dtype="i4"), device.default_stream)
    assert array.get().tolist() == [[0, 2, 4], [1, 3, 5]]


def test_a_device_array_is_not_downloaded_implicitly(device):
    with pytest.raises(TypeError, match=r"\.get\(\)"):
        np.asarray(device.allocate(4, "f4"))


def test_copies_that_cannot_be_made_are_refused(device):
    array, frozen = device.allocate(8, "f4"), np.zeros(8, "f4")
    frozen.flags.writeable = False
    for target, source, reason in (
        (array, np.zeros(7, "f4"), "28 bytes into 32"),
        (array, np.zeros(16, "f4")[::2], "contiguous"),
        (frozen, array, "read-only"),
        (np.zeros(8, "f4"), frozen, "on the host"),
    ):
        with pytest.raises(GpuLabError, match=reason):
            device.copy(target, source, device.default_stream)


def test_too_large_an_allocation_is_refused_and_the_next_one_works(device):
    with pytest.raises(OutOfMemoryError, match="free"):
        device.allocate(device.memory().total + 1, "u1")
    assert device.allocate(8, "u1").nbytes == 8


def test_pinned_memory_is_known_by_its_address(device):
    pinned, plain = device.allocate_pinned(1000, "f4"), np.zeros(MiB, "u1")
    assert device.is_pinned(np.asarray(pinned)[10:20].view("u1"))
    assert not device.is_pinned(pinned.copy())
    with device.pin(plain):
        assert device.is_pinned(plain[5:])
    assert not device.is_pinned(plain)


def test_a_view_keeps_its_memory_alive(device):
    pinned = np.asarray(device.allocate_pinned(100, "f4"))[50:]
    view = uploaded(device, np.arange(100, dtype="f4"))[50:]
    gc.collect()
    device.copy(pinned, view, device.default_stream)
    device.synchronize()
    assert device.is_pinned(pinned)
    assert pinned.tolist() == list(range(50, 100))


def test_leaving_a_pin_block_completes_its_downloads(device):
    array, plain = uploaded(device, np.arange(MiB, dtype="i4")), np.zeros(MiB, "i4")
    with device.pin(plain):
        device.copy(plain, array, device.stream())
    np.testing.assert_array_equal(plain, np.arange(MiB))


def test_a_pageable_source_may_be_refilled_at_once(device):
    values, array, stream = np.ones(MiB, "f4"), device.allocate(MiB, "f4"), device.stream()
    device.copy(array, values, stream)
    values[:] = 5
    device.copy(values, array, stream)
    assert (values == 1).all()


def test_an_event_orders_two_streams(device):
    host = device.allocate_pinned(MiB, "f4")
    host[:] = 3
    x, out = device.allocate(MiB, "f4"), device.allocate(MiB, "f4")
    first, second, arrived = device.stream(), device.stream(), device.event()
    device.copy(x, host, first)
    device.record(arrived, first)
    device.wait(second, arrived)
    device.launch(doubling(x, out), second)
    device.copy(host, out, second)
    device.synchronize(second)
    assert (host == 6).all()


def test_blocking_streams_take_turns_with_the_default_stream(device):
    host = device.allocate_pinned(4 * MiB, "f4")
    host[:] = 3
    x, out = device.allocate(4 * MiB, "f4"), device.allocate(4 * MiB, "f4")
    first, second = device.stream(blocking=True), device.stream(blocking=True)
    device.copy(x, host, first)
    device.launch(doubling(x, out), device.default_stream)
    device.copy(host, out, second)
    device.synchronize(second)
    assert (host == 6).all()


def test_waiting_for_the_default_stream_waits_for_blocking_streams(device):
    host, array = device.allocate_pinned(64 * MiB, "u1"), device.allocate(64 * MiB, "u1")
    stream = device.stream(blocking=True)
    device.copy(host, array, stream)
    device.synchronize(device.default_stream)
    assert device.is_done(stream)


def test_an_event_that_was_never_recorded_is_done(device):
    event = device.event()
    device.wait(device.stream(), event)
    device.synchronize(event)
    assert device.is_done(event)


def test_polling_ends_and_then_the_result_is_there(device):
    array, host = uploaded(device, np.ones(4 * MiB, "f4")), device.allocate_pinned(4 * MiB, "f4")
    stream, done = device.stream(), device.event()
    device.copy(host, array, stream)
    device.record(done, stream)
    while not device.is_done(done):
        pass
    assert (host == 1).all()


def test_events_time_a_part_of_what_the_stopwatch_times(device):
    host, array = device.allocate_pinned(16 * MiB, "u1"), device.allocate(16 * MiB, "u1")
    stream, start, end = device.stream(), device.event(timing=True), device.event(timing=True)
    with device.stopwatch() as watch:
        device.record(start, stream)
        device.copy(array, host, stream)
        device.record(end, stream)
        device.synchronize(end)
    assert 0 < device.elapsed(start, end) < watch.seconds
    with pytest.raises(GpuLabError, match="no time"):
        device.elapsed(start, device.event(timing=True))


def test_jobs_wait_for_events_and_for_each_other(device):
    buffer, array = device.allocate_pinned(MiB, "f4"), device.allocate(MiB, "f4")
    stream, done, sums = device.stream(), device.event(), []
    with device.workers(2) as workers:
        written = []
        for chunk in range(4):
            fill = HostJob("read", lambda chunk=chunk: buffer.fill(chunk), buffer, stream, chunk)
            device.synchronize(workers.submit(fill, written))
            device.copy(array, buffer, stream)
            device.launch(doubling(array, array), stream)
            device.copy(buffer, array, stream)
            device.record(done, stream)
            drain = HostJob("write", lambda: sums.append(buffer.mean()), buffer, stream, chunk)
            written = [workers.submit(drain, [done])]
        device.synchronize(written[0])
    assert sums == [0, 2, 4, 6]


def test_a_jobs_error_reaches_whoever_waits_for_it(device):
    buffer, stream, ran = np.zeros(4), device.stream(), []
    with device.workers(2) as workers:
        failed = workers.submit(HostJob("read", lambda: 1 / 0, buffer, stream, 0))
        follower = workers.submit(
            HostJob("write", lambda: ran.append(1), buffer, stream, 0), [failed]
        )
        for task in (failed, follower):
            with pytest.raises(ZeroDivisionError):
                device.synchronize(task)
    assert not ran


def test_a_trace_labels_its_spans_and_may_nest(device):
    host, x = device.allocate_pinned(MiB, "u1"), device.allocate(MiB, "u1")
    first, second = device.stream(), device.stream()
    with gpulab.trace() as outer:
        device.copy(x, host, second, chunk=7)
        with gpulab.trace() as inner:
            device.copy(np.empty(MiB, "u1"), x, first)
        device.copy(host, x, device.default_stream)
    assert [(s.kind, s.stream, s.chunk, s.nbytes, s.pageable) for s in outer.spans] == [
        ("h2d", 1, 7, MiB, False),
        ("d2h", 2, None, MiB, True),
        ("d2h", 0, None, MiB, False),
    ]
    assert [(span.kind, span.stream) for span in inner.spans] == [("d2h", 1)]
    assert outer.spans[0].line.text == "device.copy(x, host, second, chunk=7)"
    assert outer.basis == device.basis
    assert all(0 <= span.start < span.end <= outer.seconds for span in outer.spans)


def test_a_dry_run_takes_the_devices_objects_and_changes_none(device):
    host, stream, done = device.allocate_pinned(MiB, "f4"), device.stream(), device.event()
    host[:] = 5
    x = uploaded(device, np.ones(MiB, "f4"))
    with gpulab.trace(dry_run=True) as timeline:
        predicting = current()
        predicting.copy(x, host, stream)
        predicting.launch(doubling(x, x), stream)
        predicting.copy(host[:100], x[:100], stream)
        predicting.record(done, stream)
        with pytest.raises(gpulab.RaceError, match="bytes 396 to 400"):
            predicting.copy(x[99:100], host[-1:], predicting.stream())
    assert timeline.basis == "predicted"
    assert [span.kind for span in timeline.spans] == ["h2d", "kernel", "d2h", "h2d"]
    assert not any(span.pageable for span in timeline.spans)
    assert (host == 5).all()
    assert (x.get() == 1).all()


def test_objects_of_another_device_are_refused(device):
    other = VirtualDevice(device.profile)
    with pytest.raises(GpuLabError, match="another device"):
        device.record(device.event(), other.stream())
    with pytest.raises(GpuLabError, match="another device"):
        other.copy(device.allocate(4, "u1"), np.zeros(4, "u1"), other.default_stream)


def test_threads_do_not_disturb_each_other(device):
    def pipeline(value):
        host, x, stream = (
            device.allocate_pinned(5000, "f8"),
            device.allocate(5000, "f8"),
            device.stream(),
        )
        host[:] = value
        for _ in range(20):
            device.copy(x, host, stream)
            device.launch(doubling(x, x), stream)
            device.copy(host, x, stream)
        device.synchronize(stream)
        return set(host.tolist())

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(pipeline, range(8))) == [{value * 2**20} for value in range(8)]
