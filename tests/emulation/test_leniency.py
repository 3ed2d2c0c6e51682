"""Under `emulate`, a fault that a GPU may hide is reported once, and the program goes on."""

import numpy as np
import pytest

import gpulab
from gpulab import cuda, grading, ops, widgets
from gpulab.devices.virtual import in_flight
from gpulab.simt.runtime import launcher


@pytest.fixture
def reports(virtual, capsys):
    with gpulab.emulate():
        yield lambda: capsys.readouterr().err.split("gpulab found a fault")[1:]


@cuda.jit
def count(total):
    total[0] += 1


@cuda.jit
def double(x, out):
    i = cuda.grid(1)
    out[i] = 2 * x[i]


def test_a_race_between_threads(reports):
    total = np.zeros(1, np.int64)
    for _ in range(3):
        count[1, 64](total)
    (report,) = reports()
    assert "total[0] += 1" in report
    assert total[0] == 3


def test_threads_past_the_end_change_nothing(reports):
    out = cuda.to_device(np.full(16, -1))
    for _ in range(2):
        double[1, 32](np.arange(10), out[:10])
    assert out.copy_to_host().tolist() == [*range(0, 20, 2), *[-1] * 6]
    (report,) = reports()
    assert "index 10 of x, which is out of bounds" in report


def test_a_row_past_the_end_in_a_long_loop_of_one_thread(reports):
    @cuda.jit
    def fill(a):
        for row in range(3):
            view = a[row]
            for column in range(a.shape[1]):
                view[column] = row

    a = np.full((2, 400), -1)
    fill[1, 1](a)
    assert (a == [[0], [1]]).all()
    assert len(reports()) == 1


def test_an_atomic_past_the_end(reports):
    @cuda.jit
    def tally(bins, tickets):
        i = cuda.grid(1)
        tickets[i] = cuda.atomic.add(bins, i // 2, 1)

    bins, tickets = np.zeros(2, np.int32), np.zeros(8, np.int32)
    tally[1, 8](bins, tickets)
    assert (bins.tolist(), tickets[:4].tolist()) == ([2, 2], [0, 1, 0, 1])
    assert len(reports()) == 1


def test_a_barrier_that_some_threads_miss(reports):
    @cuda.jit
    def mark(out):
        i = cuda.grid(1)
        if i < 40:
            cuda.syncthreads()
        out[i] = 1

    out = np.zeros(64)
    mark[1, 64](out)
    assert out.all()
    assert "waits at a barrier" in reports()[0]


def test_a_race_between_streams_keeps_its_timeline(reports):
    x, out = cuda.to_device(np.arange(32)), cuda.device_array(32, np.int64)
    with gpulab.trace() as timeline:
        for _ in range(3):
            double[1, 32, cuda.stream()](x, out)
    (report,) = reports()
    assert "overwrites memory that the earlier kernel" in report
    assert [span.stream for span in timeline.spans] == [1, 2, 3]


@pytest.mark.parametrize("announced", [True, False])
def test_the_host_does_not_wait_for_a_copy(reports, announced):
    stream, host = cuda.stream(), cuda.pinned_array(4, np.int64)
    view = host if announced else np.asarray(host)
    host[:] = 1
    on_device = cuda.to_device(host, stream)
    view[0] = 2
    on_device.copy_to_host(host, stream)
    assert not announced or host[1] == 1
    stream.synchronize()
    assert "The host overwrites memory that the upload" in reports()[0]


def race():
    count[1, 64](np.zeros(1))


def race_of_streams():
    total = cuda.to_device(np.zeros(1))
    for _ in range(2):
        count[1, 1, cuda.stream()](total)


def test_strict_and_gpulabs_own_tools_still_raise(reports):
    with gpulab.emulate(strict=True), pytest.raises(gpulab.RaceError):
        race()
    with pytest.raises(gpulab.RaceError):
        gpulab.inspect_kernel(count, 1, 64, np.zeros(1))
    with pytest.raises(gpulab.RaceError):
        gpulab.process(np.zeros(1), ops.Map(lambda x: race() or x))
    with pytest.raises(grading.CheckError, match="two threads touch"):
        grading.check(lambda trial: trial.call(race))
    assert reports() == []
    race()
    assert len(reports()) == 1


def test_widgets_still_show_the_race(reports):
    assert isinstance(widgets.KernelStepper(count, 1, 64, np.zeros(1)).error, gpulab.RaceError)
    assert "between threads" in widgets.RaceView(race).view.words
    assert "earlier kernel" in widgets.ProgramExplorer(race_of_streams, {}).view.words
    with pytest.raises(gpulab.RaceError):
        widgets.KernelTimes({"race": race_of_streams})
    assert reports() == []


def test_a_launch_that_was_forgiven_is_checked_again_by_a_widget(reports):
    total = cuda.to_device(np.zeros(1))
    for _ in range(2):
        count[1, 64](total)
    assert "between threads" in widgets.RaceView(lambda: count[1, 64](total)).view.words


def test_a_long_launch_is_checked_at_first_and_still_in_full_when_strict(reports, monkeypatch):
    @cuda.jit
    def late_race(out):
        i = cuda.grid(1)
        out[i - 1 if i == 3000 else i] = i

    monkeypatch.setattr(launcher, "_CHECKED_STEPS", 1)
    out = np.zeros(64 * 256)
    late_race[64, 256](out)
    assert out[-1] == out.size - 1
    assert reports() == []
    with gpulab.emulate(strict=True), pytest.raises(gpulab.RaceError):
        late_race[64, 256](out)


def test_a_long_copy_is_watched_at_its_start(reports, monkeypatch):
    monkeypatch.setattr(in_flight, "_LENIENT_BYTES", 16)
    stream, host = cuda.stream(), cuda.pinned_array(4, np.int64)
    cuda.to_device(np.arange(4)).copy_to_host(host, stream)
    assert np.asarray(host).tolist() == [-1, -1, 2, 3]
    stream.synchronize()
    assert host.tolist() == [0, 1, 2, 3]


def test_a_listing_says_that_there_is_none(reports, capsys):
    double[1, 4](np.arange(4), np.arange(4))
    double.inspect_types()
    assert "has no inspect_types" in capsys.readouterr().out
    assert "has no inspect_asm" in double.inspect_asm()[double.signatures[0]]


def test_a_kernels_resources_are_said_to_be_estimates(reports, capsys):
    @cuda.jit
    def tiled(x):
        tile = cuda.shared.array(64, np.float32)
        tile[0] = 1
        x[0] = tile[0]

    tiled.configure(1, 1)(x := np.zeros(1))
    assert list(tiled.get_shared_mem_per_block().values()) == [256]
    assert 0 < tiled.specialize(x).get_regs_per_thread() <= 255
    assert capsys.readouterr().err.count("estimated") == 1


def test_a_long_launch_is_announced_or_if_it_does_nothing_cut_short(reports, capsys, monkeypatch):
    @cuda.jit
    def idle():
        i = cuda.grid(1)  # noqa: F841

    for _ in range(2):
        idle[2**31 - 1, 1024]()
    assert capsys.readouterr().err.count("only a sample of its blocks") == 1
    monkeypatch.setattr(launcher, "_LONG_STEPS", 0)
    double[1, 5](np.arange(5), out := np.arange(5))
    assert "double may take this CPU" in capsys.readouterr().err
    assert out[-1] == 8


@cuda.jit
def count_atomically(total):
    cuda.atomic.add(total, 0, 1)


def test_a_new_array_holds_zeros_by_luck(reports):
    total, out = cuda.device_array(1), cuda.device_array(1)
    count_atomically[1, 8](total)
    double[1, 1](total, out)
    (report,) = reports()
    assert "count_atomically reads the device array made at" in report
    assert out[0] == 16
    with gpulab.emulate(strict=True):
        assert np.isnan(cuda.device_array(1)[0])
