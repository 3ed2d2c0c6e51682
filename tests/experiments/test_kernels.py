"""The Numba kernels are right on both devices, and show the traffic that they are meant to."""

import numpy as np
import pytest

import gpulab
from gpulab.experiments import calls, layout, shared_memory, swapping
from gpulab.experiments.bench import blocks_for, random_floats
from gpulab.experiments.memory_spaces import access_pattern, walk_in_numpy
from gpulab.kernels import banks, filters, saxpy, tables, transposes


@pytest.mark.parametrize("depth", [0, 1, 16])
@pytest.mark.parametrize("method", ["recursion", "loop"])
def test_series(bench, method, depth):
    calls.check(bench, method, depth)


@pytest.mark.parametrize("stride", [0, 33, 64])
def test_bank_strides(bench, stride):
    shared_memory.check_stride(bench, stride)


@pytest.mark.parametrize("tile", transposes.TILES)
@pytest.mark.parametrize("variant", transposes.LADDER)
def test_transposes(bench, variant, tile):
    shared_memory.check_transpose(bench, variant, tile)


@pytest.mark.parametrize(("fields", "used"), [(1, 1), (7, 3), (16, 16)])
@pytest.mark.parametrize("form", ["structs", "arrays"])
def test_layouts(bench, form, fields, used):
    layout.check(bench, form, fields, used)


@pytest.mark.parametrize("method", ["python_loop", "numpy", "gpu", "gpu_with_copies"])
def test_byte_swaps(bench, method):
    swapping.check(bench, method)


@pytest.mark.parametrize("space", ["global", "constant", "shared"])
def test_table_reads(bench, space):
    table, out = np.floor(4096 * random_floats(4 * tables.TILE)), bench.unwritten(2 * 37)
    first, step = access_pattern("scattered", out.size)
    arguments = [bench.upload(first), bench.upload(step), out]
    if space == "constant":
        bench.launch(tables.read_constant(table), 2, 37, *arguments)
    else:
        bench.launch(getattr(tables, f"read_{space}"), 2, 37, bench.upload(table), *arguments)
    expected = walk_in_numpy(table, tables.TILE, np.arange(out.size) // 37, first, step)
    np.testing.assert_array_equal(out.get(), expected)


@pytest.mark.parametrize("space", ["global", "constant_and_shared"])
def test_filters(bench, space):
    x, weights, out = random_floats(309), random_floats(9, seed=1), bench.unwritten(301)
    if space == "global":
        kernel, arguments = filters.filter_global, [bench.upload(weights), out]
    else:
        kernel, arguments = filters.filter_constant_and_shared(weights, 64), [out]
    bench.launch(kernel, blocks_for(out.size, 64), 64, bench.upload(x), *arguments)
    np.testing.assert_allclose(out.get(), np.correlate(x, weights), rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 3), (1100, 2001)])
def test_the_bench_fills_arrays_of_any_size(bench, shape):
    np.testing.assert_array_equal(bench.random(shape, 3).get(), random_floats(shape, 3))
    assert np.isnan(bench.unwritten(shape).get()).all()


def counts(kernel, grid, block, *arguments):
    return gpulab.inspect_kernel(kernel, grid, block, *arguments).counts


def test_neighbours_touch_more_sectors_than_strided_items():
    arguments = np.float32(2), random_floats(512), random_floats(512)
    assert counts(saxpy.STRIDED[4], 1, 128, *arguments).global_store_sectors == 64
    assert counts(saxpy.NEIGHBOURS[4], 1, 128, *arguments).global_store_sectors == 256


@pytest.mark.parametrize(("stride", "ways"), [(0, 1), (2, 2), (32, 32), (33, 1)])
def test_a_stride_collides_as_often_as_it_should(stride, ways):
    found = counts(
        banks.read_at_stride, 1, 32, random_floats(banks.WORDS), stride, random_floats(32)
    )
    assert found.shared_load_wavefronts == ways * banks.READS


@pytest.mark.parametrize(
    ("variant", "sectors", "wavefronts"),
    [("copy", 128, 0), ("direct", 1024, 0), ("tiled", 128, 1024), ("padded", 128, 32)],
)
def test_each_transpose_cures_what_it_says(variant, sectors, wavefronts):
    x = random_floats((32, 32))
    found = counts(transposes.LADDER[variant][32], 1, (32, transposes.ROWS), x, x.copy())
    assert (found.global_store_sectors, found.shared_load_wavefronts) == (sectors, wavefronts)
