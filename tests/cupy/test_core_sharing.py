"""Arrays pass with no copy between CuPy, Numba's kernels and the engine."""

import pickle

import numpy as np
import pytest
import scipy.signal

import gpulab
from gpulab import cuda, ops
from gpulab import cupy as cp


@cuda.jit
def double(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


def copies_in(timeline):
    return [span for span in timeline.spans if span.kind in ("h2d", "d2h", "d2d")]


def test_a_kernel_writes_into_a_view_of_cupys(device):
    a = cp.arange(6.0)
    with gpulab.trace() as timeline:
        double[1, 32](a[::2])
    assert copies_in(timeline) == []
    assert a.tolist() == [0, 1, 4, 3, 8, 5]


def test_cupy_works_on_numbas_array(device):
    numbas = cuda.to_device(np.arange(3.0))
    with gpulab.trace() as timeline:
        view = cp.asarray(numbas)
        view += cp.sqrt(numbas) > 0
    assert copies_in(timeline) == []
    assert numbas.copy_to_host().tolist() == [0, 2, 3]


def test_load_gives_cupys_array(device):
    loaded = gpulab.load(np.arange(4.0))
    double[1, 32](loaded)
    assert isinstance(loaded, cp.ndarray)
    assert float((loaded + 1).sum()) == 16


def test_a_loaded_array_still_has_numbas_download(virtual):
    assert gpulab.load(np.arange(4))[1:].copy_to_host().tolist() == [1, 2, 3]


def scaled(x):
    return cp.where(x > 1, x * cp.asarray([10.0]), 0)


@pytest.mark.parametrize(
    "f", [scaled, lambda x: scaled(x), lambda x: x * 10 * (x.get() > 1).any() * (x > 1)]
)
def test_map_takes_a_function_written_for_cupy(device, f):
    assert gpulab.process(np.arange(4.0), ops.Map(f)).value.tolist() == [0, 0, 20, 30]


@pytest.mark.parametrize(
    "helper",
    [
        lambda x: cp.nan_to_num(x),
        lambda x: cp.pad(x, 1)[1:-1],
        lambda x: cp.interp(x, x, x),
        lambda x: cp.fft.ifft(cp.fft.fft(x)).real,
        lambda x: cp.linalg.inv(cp.linalg.inv(x.reshape(2, 2))).ravel(),
        lambda x: x[cp.arange(4)],
        lambda x: x * cp.shares_memory(x, x),
    ],
)
def test_map_finds_that_a_helper_needs_cupys_array_however_that_is_refused(virtual, helper):
    result = gpulab.process(np.arange(1.0, 5), ops.Map(lambda x: helper(x))).value
    np.testing.assert_allclose(result, [1, 2, 3, 4])


def test_map_and_reduce_take_cupys_own_functions(device):
    roots = gpulab.process(np.arange(4.0) ** 2, ops.Map(cp.sqrt), chunk_size=16).value
    total = gpulab.process(roots, ops.Reduce(lambda x: cp.square(x).sum(), np.add), chunk_size=16)
    assert (roots.tolist(), total.value) == ([0, 1, 2, 3], 14)


def test_map_gives_numpy_to_a_function_that_knows_no_cupy(virtual):
    seen = set()

    def smooth(x):
        seen.add(type(x))
        return scipy.signal.lfilter([0.5, 0.5], 1, x) + np.ones(x.size)

    assert gpulab.process(np.arange(3.0), ops.Map(smooth)).value.tolist() == [1, 1.5, 2.5]
    assert seen == {np.ndarray}


def test_a_dry_run_takes_arrays_that_were_made_before_it(device):
    a, numbas = cp.ones((4, 8), "f4"), cuda.device_array(8, "f8")
    with gpulab.trace(dry_run=True) as timeline:
        result = cp.add(a, numbas).sum(1)
        double[1, 32](result)
    assert (result.shape, result.dtype) == ((4,), np.float64)
    assert timeline.spans[0].name == "cupy_add"
    assert float(a.sum()) == 32


def test_a_dry_run_leaves_them_as_they_were(device):
    a = cp.ones(4)
    with gpulab.trace(dry_run=True) as timeline:
        cp.put(a, 0, 7)
        total = cp.sum(a) + a
    assert [span.name for span in timeline.spans][-2:] == ["cupy_sum", "cupy_add"]
    assert (total.shape, a.tolist()) == ((4,), [1, 1, 1, 1])


def test_map_pickles_with_cupys_functions(virtual):
    for f in (cp.sqrt, cp.cumsum, cp.copy):
        op = pickle.loads(pickle.dumps(ops.Map(f)))
        assert gpulab.process(np.array([0.0, 1]), op).value.tolist() == [0, 1]
