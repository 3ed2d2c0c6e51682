import itertools

import numpy as np
import pytest

from gpulab import GpuLabError, cuda
from gpulab.experiments.bench import require_close
from gpulab.experiments.ladder import RUNGS, Rung, check, check_once, mixed_rung
from gpulab.simt import Kernel
from gpulab.units import GiB

IN_NUMBA = [name for name, rung in RUNGS.items() if isinstance(rung.kernel, Kernel)]
IN_C = [name for name in RUNGS if name not in IN_NUMBA]


@pytest.mark.parametrize("block_size", [1, 33, 1024])
@pytest.mark.parametrize("variant", IN_NUMBA)
def test_numba_rungs_take_any_block_size(bench, variant, block_size):
    check(bench, RUNGS[variant], block_size)


def test_a_grid_stride_loop_covers_more_items_than_threads(bench):
    bench.multiprocessors = 1
    check_once(bench, RUNGS["grid_stride"], 100, 20_011)


@pytest.mark.parametrize("variant", IN_C)
def test_c_rungs_take_any_length_and_any_pair_of_views(gpu_bench, variant):
    lengths, shifts = [1, 2, 3, 4, 5, 7, 8, 127, 128, 129, 1001], range(4)
    for case in itertools.product([1, 32], lengths, shifts, shifts):
        check_once(gpu_bench, RUNGS[variant], *case)


@pytest.mark.parametrize("levers", [(1, 8, False, True), (2, 2, True, False), (4, 4, True, True)])
def test_mixed_levers_take_any_block_size(gpu_bench, levers):
    for block_size in (1, 33, 1024):
        check(gpu_bench, mixed_rung(*levers), block_size)


def test_every_rung_reaches_past_two_billion_items(gpu_bench):
    import cupy

    if gpu_bench.device.memory().free < 28 * GiB:
        pytest.skip("needs 28 GiB of GPU memory")
    items = 2**31 + 7
    x, y, out = (gpu_bench.device.allocate(items + 1024, np.float32) for _ in range(3))
    x.fill(2)
    x[items - 1] = 4
    for name, rung in RUNGS.items():
        y.fill(1)
        out.fill(1)
        length = rung.capacity(items, 256)
        rung.launch(gpu_bench, 256, 1.5, x[:length], y[:length], out[:length])
        result = out if rung.separate else y
        pieces = [result[k : min(k + GiB, items - 1)] for k in range(0, items, GiB)]
        assert not any(cupy.any(piece != 4) for piece in pieces), name
        assert result[[items - 1, length]].tolist() == [7, 1], name


@cuda.jit
def overlapping(a, x, y):
    i = cuda.grid(1)
    for k in range(2):
        if i + k < x.size:
            y[i + k] = a * x[i + k] + y[i + k]


@cuda.jit
def skips_the_last(a, x, y):
    i = cuda.grid(1)
    if i < x.size - 1:
        y[i] = a * x[i] + y[i]


@cuda.jit
def writes_nothing(a, x, y, out):
    pass


@pytest.mark.parametrize(
    "rung", [Rung(overlapping, 2), Rung(skips_the_last), Rung(writes_nothing, separate=True)]
)
def test_the_check_fails_a_wrong_kernel(bench, rung):
    with pytest.raises(GpuLabError):
        check(bench, rung, 32)


@pytest.mark.parametrize("got", [[1, np.nan], [1, np.inf], [1, 2.001], [1], [[1, 2]]])
def test_nothing_wrong_counts_as_close(got):
    with pytest.raises(GpuLabError, match="NumPy gives"):
        require_close("It", np.array(got), [1.0, 2.0])
