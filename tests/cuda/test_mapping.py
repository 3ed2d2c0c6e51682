"""Mapped and managed memory. Managed memory is tried on the virtual GPU alone."""

import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError, RaceError, cuda
from gpulab.units import GiB
from tests.cuda.programs import adder, ramp

KINDS = [cuda.mapped_array, cuda.managed_array]


@pytest.mark.parametrize("make", KINDS)
def test_the_host_must_wait_for_a_kernel_on_the_same_items(virtual, make):
    array, add = make(8, "f4"), adder(cuda)
    array[:] = ramp(8)
    with gpulab.trace() as timeline:
        add[1, 4](1, array[:4])
        assert array[5] == 5
        cuda.synchronize()
        assert array[:5].tolist() == [1, 2, 3, 4, 4]
    assert [span.kind for span in timeline.spans] == ["kernel"]
    add[1, 4](1, array)
    with pytest.raises(RaceError, match="host reads memory that the kernel may still be writing"):
        array[3]


def test_a_kernel_finds_what_its_stream_has_downloaded(device):
    array, stream = cuda.mapped_array(4, "f4"), cuda.stream()
    cuda.to_device(ramp(4), stream=stream).copy_to_host(array, stream=stream)
    adder(cuda)[1, 4, stream](1, array)
    assert array.copy_to_host(stream=stream).tolist() == [1, 2, 3, 4]


def test_a_view_is_mapped_and_a_copy_is_not(device):
    array = cuda.mapped_array((2, 4), "f4")
    array[:] = 0
    copies = array.copy(), array + 1, array[:, ::2].reshape(-1)[[0, 1]], array.T.reshape(-1)
    assert [cuda.is_cuda_array(each) for each in (array[1], *copies)] == [True] + [False] * 4
    adder(cuda)[1, 4](1, array[1, ::-2])
    cuda.synchronize()
    assert array.tolist() == [[0, 0, 0, 0], [0, 1, 0, 1]]


def test_an_array_is_not_mapped_after_its_block(virtual):
    with cuda.mapped(ramp(4), ramp(2)) as (view, _):
        pass
    with pytest.raises(GpuLabError, match="no longer mapped"):
        adder(cuda)[1, 4](1, view)


def test_a_kernel_on_mapped_memory_is_held_to_the_links_speed(device):
    with gpulab.trace(dry_run=True) as timeline:
        array = cuda.mapped_array(16 * GiB, "f4")
        adder(cuda).forall(array.size)(1, array)
    assert timeline.seconds == pytest.approx(64 * GiB / device.profile.link.two_way_rate, 0.02)


def test_a_ufunc_takes_a_managed_array_where_it_lies(virtual):
    array = cuda.managed_array(4)
    array[:] = 2
    doubled = cuda.vectorize("f8(f8)")(double)(array)
    assert np.array(doubled).tolist() == [4] * 4
    assert cuda.devicearray.is_cuda_ndarray(doubled)


def double(x):
    return 2 * x
