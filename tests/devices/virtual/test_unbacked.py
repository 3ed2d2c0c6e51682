"""A dry run's arrays have a shape and no storage, and still do what programs ask of arrays."""

import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import gpulab
from gpulab import RaceError, cuda, ops
from gpulab.unbacked import UnbackedArray, address_of, bounds_of
from gpulab.units import GiB, MiB

HUGE = 2**68
"""More items than `np.intp` can count, so that this machine meets what a 32-bit one does."""


@pytest.fixture
def dry(virtual):
    with gpulab.trace(dry_run=True) as timeline:
        yield timeline


def layout(view, whole):
    if not view.size:
        return view.shape, view.dtype
    strides = [stride for n, stride in zip(view.shape, view.strides, strict=True) if n > 1]
    places = [address - address_of(whole) for address in (address_of(view), *bounds_of(view))]
    return view.shape, view.dtype, strides, places, view.flags.c_contiguous, view.flags["F"]


@given(st.data(), npst.array_shapes(min_side=0), st.sampled_from("CF"))
def test_views_have_numpys_layout(data, shape, order):
    wholes = np.empty(shape, "f4", order), UnbackedArray(shape, "f4", order)
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True, min_dims=1))
    real, unbacked = (whole[key] for whole in wholes)
    changes = [lambda x: x, lambda x: x.T, lambda x: x.view("i4")]
    if real.flags.c_contiguous and real.size:
        changes += [lambda x: x.reshape(-1, 1), lambda x: x.view("u1")]
    for change in changes:
        assert layout(change(unbacked), wholes[1]) == layout(change(real), wholes[0])


def test_a_field_has_numpys_layout():
    record = np.dtype([("tag", "u1"), ("position", "f4", (3,))], align=True)
    real, unbacked = np.empty(5, record), UnbackedArray((5,), record)
    assert layout(unbacked["position"], unbacked) == layout(real["position"], real)


def test_a_pageable_array_is_numpys_outside_a_dry_run(device):
    array = gpulab.pageable_array((2, 3), np.float32)
    assert (type(array), array.shape, array.dtype) == (np.ndarray, (2, 3), np.float32)
    assert not device.is_pinned(array)


@pytest.mark.parametrize("pinned", [True, False])
def test_host_code_works_on_more_items_than_numpy_can_count(virtual, pinned):
    with gpulab.trace(dry_run=True) as timeline:
        data = (cuda.pinned_array if pinned else gpulab.pageable_array)(HUGE, np.float32)
        data[:] = 1
        data.fill(2)
        data *= 2
        np.copyto(data, np.empty_like(data) + 1)
        assert (data > 0).dtype == bool
        assert data.astype(np.float64).nbytes == 8 * HUGE
        part = data.reshape(-1, 1024)[-2:].ravel()
        assert (data[HUGE - 1], part.sum(), len(part), part.size) == (0, 0, 2048, 2048)
        assert [piece.size for piece in np.array_split(part, 2)] == [1024, 1024]
        cuda.to_device(part).copy_to_host(part)
        cuda.to_device(np.ascontiguousarray(part))
    assert [(span.nbytes, span.pageable) for span in timeline.spans] == [(8192, not pinned)] * 3


def test_an_assignment_of_the_wrong_shape_is_still_an_error(dry):
    with pytest.raises(ValueError, match="broadcast"):
        cuda.pinned_array(8)[:] = np.ones(5)


USES = {
    "assign": lambda host: host.__setitem__(slice(2), 1),
    "item": lambda host: host[3],
    "fancy": lambda host: host[[1, 2]],
    "arithmetic": lambda host: host + 1,
    "method": lambda host: host.max(),
    "function": lambda host: np.concatenate([host, host]),
    "copy": lambda host: host.copy(),
    "copyto": lambda host: np.copyto(np.empty(host.shape), host),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_use_during_a_download_is_a_race(dry, use):
    host, stream = cuda.pinned_array(16), cuda.stream()
    cuda.device_array(8).copy_to_host(host[:8], stream=stream)
    use(host[8:])
    with pytest.raises(RaceError, match="download"):
        use(host[:8])


@pytest.mark.skipif(sys.version_info < (3, 12), reason="a class can offer a buffer from 3.12 on")
def test_a_file_can_be_read_into_a_slice(dry):
    assert io.BytesIO(bytes(100)).readinto(cuda.pinned_array(HUGE, "u1")[:64]) == 64


def test_a_host_array_is_refused_after_its_dry_run(device):
    with gpulab.trace(dry_run=True):
        host = cuda.pinned_array(4)
    with pytest.raises(gpulab.GpuLabError, match="made in a dry run"):
        cuda.to_device(host)


@pytest.mark.parametrize("make", [cuda.pinned_array, gpulab.pageable_array])
def test_the_engine_takes_unbacked_arrays(dry, make):
    result = gpulab.process(make(16 * GiB, "f4"), ops.Copy(), out=make(16 * GiB, "f4"))
    assert result.nbytes == 64 * GiB
    assert result.seconds > 1


LIMITED = """
import resource, numpy as np, psutil, gpulab
from gpulab import cuda

@cuda.jit
def double(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2

room = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (room, room))
with gpulab.use("virtual"), gpulab.trace(dry_run=True) as timeline:
    host = cuda.pinned_array(2**34, np.float32)
    host[:] = gpulab.pageable_array(2**34, np.float32)
    array = cuda.to_device(host)
    double.forall(array.size)(array)
    assert array.copy_to_host().size == 2**34
print(*[span.nbytes or span.blocks for span in timeline.spans])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_64_gib_need_no_address_space():
    done = subprocess.run([sys.executable, "-c", LIMITED], capture_output=True, text=True)
    assert done.stdout.split() == [str(64 * GiB), str(2**26), str(64 * GiB)], done.stderr


@cuda.jit
def double(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


def pipeline_seconds(loop, turns, streams, batch):
    """Each turn sends `batch` chunks through, one stage at a time."""
    items = MiB
    with gpulab.trace(dry_run=True) as timeline:
        data = cuda.pinned_array(turns * batch * items, np.float32)
        slots = [(cuda.device_array(items, np.float32), cuda.stream()) for _ in range(streams)]
        for first in loop(range(0, turns * batch, batch)):
            chunks = range(first, first + batch)
            work = [(data[k * items : (k + 1) * items], *slots[k % streams]) for k in chunks]
            for part, buffer, stream in work:
                buffer.copy_to_device(part, stream=stream)
            for _, buffer, stream in work:
                double.forall(items, stream=stream)(buffer)
            for part, buffer, stream in work:
                buffer.copy_to_host(part, stream=stream)
    return timeline.seconds, len(timeline.spans) + timeline.omitted_spans


@pytest.mark.parametrize(("streams", "batch"), [(1, 1), (5, 1), (16, 1), (3, 3)])
def test_an_extrapolated_pipeline_takes_what_the_whole_does(virtual, streams, batch):
    whole = pipeline_seconds(iter, 600, streams, batch)
    assert pipeline_seconds(gpulab.extrapolate, 600, streams, batch) == pytest.approx(whole, 0.02)


def test_extrapolate_leaves_nothing_out_of_a_real_run(device):
    assert list(gpulab.extrapolate(range(3, 3000, 2))) == list(range(3, 3000, 2))


def test_extrapolate_refuses_what_it_cannot_predict(dry):
    with pytest.raises(gpulab.GpuLabError, match="takes a range, not a list"):
        gpulab.extrapolate([1, 2])
    with pytest.raises(gpulab.GpuLabError, match="not in a list"):
        list(gpulab.extrapolate(range(1000)))
