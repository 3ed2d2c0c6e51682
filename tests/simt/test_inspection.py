"""`inspect_kernel` against Nsight Compute's counters, and its report."""

import json
from pathlib import Path

import numpy as np
import pytest

from gpulab import GpuLabError, RaceError, inspect_kernel
from tests.simt.access_kernels import CASES, transpose_tiled
from tests.simt.patterns import PATTERNS
from tests.simt.snippets import floats, kernel


def recorded(file):
    return json.loads((Path(__file__).parent / file).read_text())["kernels"]


def counted(launch, names):
    made, grid, block, args = launch
    counts = inspect_kernel(made, grid, block, *(array.copy("K") for array in args)).counts
    return {name: getattr(counts, name) for name in names}


@pytest.mark.parametrize("launch", CASES, ids=lambda launch: launch[0].__name__)
def test_copies_and_transposes_equal_the_hardware_counters(launch):
    measured = recorded("access_counters.json")[launch[0].__name__]
    assert counted(launch, measured) == measured


# Where the compiler rearranges accesses: a counter that shows it, and our count over the GPU's.
REARRANGED = {
    "grid_stride": ("global_load_requests", 94 / 100),
    "uneven_range": ("global_load_requests", 28 / 32),
    "uneven_walk": ("global_load_requests", 48 / 25),
    "same_item_in_a_loop": ("global_load_requests", 8),
    "shared_row_sum": ("shared_load_requests", 4),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_other_patterns_equal_the_hardware_counters_or_differ_as_documented(name):
    measured = recorded("pattern_counters.json")[name]
    counts = counted(PATTERNS[name], measured)
    if name in REARRANGED:
        counter, ratio = REARRANGED[name]
        assert counts[counter] / measured[counter] == ratio
    else:
        assert counts == measured


@pytest.fixture(scope="module")
def transposed():
    return inspect_kernel(transpose_tiled, (4, 4), (32, 32), floats(128, 128), floats(128, 128))


def test_counts_line_by_line(transposed):
    (fill, filling), (drain, draining) = transposed.lines.items()
    assert fill.text.startswith("tile[ty, tx] =")
    assert drain.number == fill.number + 2
    assert (filling.global_load_sectors, filling.shared_store_wavefronts) == (2048, 512)
    assert (draining.global_load_sectors, draining.shared_load_wavefronts) == (0, 32 * 512)


@pytest.mark.parametrize("block", [(2, 1), 6])
def test_the_addresses_of_a_chosen_warp(transposed, block):
    load, store, column, _ = transposed.warp(block, 3)
    assert (load.space, load.kind, load.array, load.cost) == ("global", "load", "x", 4)
    assert load.addresses == tuple(4 * ((32 + 3) * 128 + 64 + lane) for lane in range(32))
    assert len(set(load.sectors)) == 4
    assert (store.banks, store.cost) == (tuple(range(32)), 1)
    assert (column.banks, column.cost) == ((3,) * 32, 32)
    assert column.addresses[:2] == (12, 140)


def test_a_warp_shows_its_active_lanes_and_its_data_as_they_first_were():
    body = "i = cuda.grid(1)\nfor k in range(2):\n if x[i] > k:\n  x[i] = 1"
    x = np.zeros(40)
    x[[33, 38]] = 5
    accesses = inspect_kernel(kernel(body), 1, 40, x).warp(0, 1)
    assert [(a.kind, a.visit, len(a.lanes)) for a in accesses] == [
        ("load", 1, 8),
        ("store", 1, 2),
        ("load", 2, 8),
    ]
    assert accesses[1].lanes == (1, 6)


def test_a_long_loop_shows_its_first_accesses():
    report = inspect_kernel(kernel("for k in range(1200):\n v = x[k]"), 1, 1, floats(1200))
    assert report.counts.global_load_requests == 1200
    assert [access.addresses[0] for access in report.warp()] == list(range(0, 4000, 4))


@pytest.mark.parametrize("choice", [(16, 0), (-1, 0), ((4, 0), 0), ("a", 0), (0, 32), (0, 0.5)])
def test_a_warp_that_does_not_exist(transposed, choice):
    with pytest.raises(GpuLabError, match="There is no"):
        transposed.warp(*choice)


@pytest.mark.parametrize(("index", "reads"), [("3", 2), ("i", 64), ("i // 8", 8)])
def test_constant_reads_are_serialised(index, reads):
    made = kernel(f"i = cuda.grid(1)\nx[i] = cuda.const.array_like(T)[{index}]", T=floats(64))
    counts = inspect_kernel(made, 1, 64, floats(64)).counts
    assert (counts.constant_requests, counts.constant_reads) == (2, reads)
    assert counts.global_load_requests == 0


def test_an_argument_stays_in_global_memory_whatever_array_like_says():
    counts = inspect_kernel(kernel("v = cuda.const.array_like(x)[0]"), 1, 32, floats(1)).counts
    assert (counts.constant_reads, counts.global_load_requests) == (0, 1)


@pytest.mark.parametrize(
    ("body", "loads"),
    [
        ("v = x[i] * x[i]", 1),
        ("if x[i] < 5:\n x[i] += 1", 1),
        ("x[i] = 1\nv = x[i]", 0),
        ("v = x[i]\ni += 32\nv = x[i]", 2),
        ("v = x[i]\nx[i + 32] = 0\nv = x[i]", 2),
        ("v = x[i]\ncuda.syncthreads()\nv = x[i]", 2),
        ("v = i < 5 and x[i]\nv = x[i]", 2),
        ("if i < 5:\n v = x[i]\nv = x[i]", 2),
    ],
)
def test_an_item_that_is_still_in_a_register_is_not_loaded_again(body, loads):
    report = inspect_kernel(kernel(f"i = cuda.grid(1)\n{body}"), 1, 32, floats(64))
    assert report.counts.global_load_requests == loads


def test_atomics_are_counted_apart():
    counts = inspect_kernel(kernel("cuda.atomic.add(x, 0, 1)"), 2, 64, floats(1)).counts
    assert counts.rows() == [("global atomic", 4, 4, "sectors")]


def test_results_come_back_unless_the_kernel_faults():
    x = np.zeros(64)
    inspect_kernel(kernel("x[cuda.grid(1)] = 1"), 1, 32, x[::-2])
    assert x.tolist() == [0, 1] * 32
    with pytest.raises(RaceError):
        inspect_kernel(kernel("x[cuda.grid(1)] = 2\nx[0] = 3"), 1, 32, x)
    assert x.tolist() == [0, 1] * 32


def test_a_device_array_is_left_alone(virtual):
    from gpulab import cuda

    x = cuda.to_device(np.zeros(32, np.float32))
    assert inspect_kernel(kernel("x[cuda.grid(1)] = 1"), 1, 32, x).counts.global_store_sectors == 4
    assert not x.copy_to_host().any()


def test_the_report_reads_as_text_and_as_html():
    made = kernel("i = cuda.grid(1)\nx[i] = 2 * x[i]  # <b>twice</b>")
    report = inspect_kernel(made, 2, 32, floats(64))
    assert repr(report).startswith("k on 2 blocks of 32 threads")
    for shown in (repr(report), report._repr_html_()):
        assert "8 sectors" in shown
        assert "float64" in shown
    assert "<b>twice" not in report._repr_html_()
