import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

import gpulab
from gpulab import GpuLabError, cuda, ops
from tests.engine.long_jobs.clusters import local_client


@pytest.fixture(scope="module")
def client():
    """Two worker processes. They start in another folder than the tests', as on a real cluster."""
    with local_client(processes=True) as client:
        yield client


@pytest.fixture
def run(client):
    def run(op, source="x.npy", **settings):
        return gpulab.process(source, op, **{"chunk_size": "4KiB", "client": client} | settings)

    return run


def test_summaries_of_a_list_of_files_are_merged_in_order(run, samples, device):
    for index, piece in enumerate(np.array_split(samples, 7)):
        np.save(f"{index}.npy", piece)
    names = [f"{index}.npy" for index in range(7)]
    result = run(ops.Stats(), names)
    assert (result.value.count, result.value.max) == (samples.size, samples.max())
    assert result.value.std == pytest.approx(samples.std(dtype="f8"), rel=1e-12)
    assert (result.basis, result.nbytes, result.plan.chunks) == (device.basis, samples.nbytes, 10)
    counts, _ = run(ops.Histogram(9, (-1, 2)), names).value
    assert np.array_equal(counts, np.histogram(samples, 9, (-1, 2))[0])
    _, density = run(ops.Spectrum(64), names).value
    np.testing.assert_allclose(
        density, scipy.signal.welch(samples, 1, "hann", 64, detrend=False)[1], 1e-4
    )
    firsts = run(ops.Reduce(lambda x: [float(x[0])], lambda a, b: a + b), names).value
    assert firsts == samples[::1024].tolist()


def test_the_workers_work_at_the_same_time(run, samples, folder, virtual):
    def meet(x):
        (folder / f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 60
        while len(list(folder.glob("*.pid"))) < 2:
            assert time.monotonic() < deadline, "The other worker never came."
            time.sleep(0.01)
        return {os.getpid()}

    result = run(ops.Reduce(meet, set.union))
    assert result.workers == len(result.value - {os.getpid()}) == 2
    assert "by 2 workers" in repr(result)


def test_a_file_is_that_of_one_machine_to_the_byte(run, samples, device):
    op = ops.RFFT(64, "pad", hop=24, window="hann")
    assert run(op, out="y.npy").value == Path("y.npy")
    run(op, out="whole.npy", client=None)
    assert Path("y.npy").read_bytes() == Path("whole.npy").read_bytes()
    assert sorted(os.listdir()) == ["whole.npy", "x.npy", "y.npy"]


def test_arrays_go_to_the_workers_and_come_back(run, samples, device):
    x = samples.reshape(-1, 4)
    assert np.array_equal(run(ops.Saxpy(1), (x, x)).value, 2 * x)
    out = np.empty((4, len(x)), ">f4").T
    assert run(ops.Copy(), x, out=out).value is out
    assert np.array_equal(out, x)
    assert run(ops.Copy(), x[:0]).value.shape == (0, 4)


def test_a_kernel_and_an_h5py_dataset_reach_the_workers(run, samples, virtual):
    @cuda.jit
    def negate(x, out):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = -x[i]

    h5py = pytest.importorskip("h5py")
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", data=samples, compression="gzip")
    with h5py.File("x.h5") as file:
        assert np.array_equal(run(ops.Map(negate), file["x"]).value, -samples)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_worker_is_killed_in_mid_run(run, client, samples, folder, device):
    fatal, flag = float(samples[6 * 1024]), folder / "killed"

    def double(x):
        if x.size and float(x[0]) == fatal and not flag.exists():
            flag.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * x

    pids = client.run(os.getpid).values()
    run(ops.Map(double), out="y.npy", chunk_size="1KiB")
    assert int(flag.read_text()) in pids
    assert np.array_equal(np.load("y.npy"), 2 * samples)
    assert sorted(os.listdir()) == ["killed", "x.npy", "y.npy"]
    client.wait_for_workers(2)


def fails_at(value, flag):
    def double(x):
        if x.size and float(x[0]) == value and flag.exists():
            raise ZeroDivisionError("mine")
        return 2 * x

    flag.touch()
    return ops.Map(double)


def test_a_failure_on_a_worker_is_raised_and_leaves_the_earlier_output(
    run, samples, folder, virtual
):
    Path("y.npy").write_bytes(b"earlier")
    with pytest.raises(ZeroDivisionError, match="mine"):
        run(fails_at(float(samples[5 * 1024]), folder / "fail"), out="y.npy")
    assert Path("y.npy").read_bytes() == b"earlier"
    assert sorted(os.listdir()) == ["fail", "x.npy", "y.npy"]


@pytest.mark.parametrize("then", ["cluster", "one machine"])
def test_a_cluster_job_is_resumed(run, client, samples, folder, virtual, then):
    op = fails_at(float(samples[5 * 1024]), folder / "fail")
    with pytest.raises(ZeroDivisionError):
        run(op, out="y.npy", resume=True)
    os.remove("fail")
    result = run(op, out="y.npy", resume=True, client=client if then == "cluster" else None)
    assert result.skipped_bytes == 5 * 4096
    assert np.array_equal(np.load("y.npy"), 2 * samples)
    assert sorted(os.listdir()) == ["x.npy", "y.npy"]


def test_a_source_that_changes_under_the_workers_is_refused(run, samples, folder, virtual):
    source = folder / "x.npy"
    with pytest.raises(GpuLabError, match="is not the same on the worker"):
        run(ops.Map(lambda x: os.utime(source, (1, 1)) or x), out="y.npy")
    assert os.listdir() == ["x.npy"]


def test_what_cannot_go_to_a_cluster(run, samples, virtual):
    lock = threading.Lock()
    with pytest.raises(GpuLabError, match="cannot be sent to the workers"):
        run(ops.Map(lambda x: lock and x))
    with pytest.raises(GpuLabError, match="its file's path"):
        run(ops.Stats(), np.load("x.npy", mmap_mode="r"))
    with pytest.raises(GpuLabError, match="memory_budget is 1 B"):
        run(ops.Stats(), memory_budget=1)
    with pytest.raises(GpuLabError, match="computed by Dask"):
        run(ops.Stats(), pytest.importorskip("dask.array").ones(3))
    with pytest.raises(GpuLabError, match=r"Give a `dask\.distributed\.Client`"):
        run(ops.Stats(), client="a name")
    with pytest.raises(GpuLabError, match="same file as the source"):
        run(ops.Copy(), out="x.npy")
