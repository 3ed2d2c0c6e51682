"""ElementwiseKernel, ReductionKernel and jit.rawkernel give what CuPy's give."""

import numpy as np
import pytest

import gpulab
from gpulab import cupy as cp
from gpulab import cupyx, ops

pytestmark = pytest.mark.filterwarnings("ignore:cupyx.jit.rawkernel is experimental")
GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def jit(device):
    """A submodule is that of the device which is current when it is looked up."""
    return cupyx.jit


def squared_difference():
    return cp.ElementwiseKernel(
        "T x, T y", "T z", "T d = x - y;\nz = square(d)", "squared_difference",
        preamble="template <class T> __device__ T square(T a) { return a * a; }",
    )  # fmt: skip


def norm():
    return cp.ReductionKernel("T x", "float64 y", "x * x", "a + b", "y = sqrt(a)", "0", "length")


def test_elementwise_broadcasts_views(device, compiler):
    x, y = cp.asarray(GRID)[:, ::-1, ::2], cp.asarray(GRID)[0, :, :1]
    expected = (GRID[:, ::-1, ::2] - GRID[0, :, :1]) ** 2
    np.testing.assert_array_equal(squared_difference()(x, y).get(), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_a_number_takes_the_type_of_the_arrays(device, dtype):
    x = (GRID + 1j if dtype == np.complex64 else GRID).astype(dtype)
    z = squared_difference()(cp.asarray(x), 2, out := cp.empty(x.shape, dtype))
    assert z is out
    np.testing.assert_array_equal(z.get(), (x - 2) ** 2, strict=True)


def test_raw_parameters_are_indexed_by_hand(device):
    operation = "y = x[_ind.size() - 1 - i] + x[1]; atomicAdd(&n[0], x.shape()[1])"
    flip = cp.ElementwiseKernel("raw T x", "T y, raw int64 n", operation)
    y, n = flip(cp.asarray(GRID[0]).T, cp.empty(12, np.float32), cp.zeros(1, np.int64))
    assert (y.get().tolist(), n.item()) == ((GRID[0].T.ravel()[::-1] + 4).tolist(), 36)
    assert operation in flip.cached_code
    assert cp.ElementwiseKernel("", "int32 y", "y = i")(size=3).get().tolist() == [0, 1, 2]


def test_what_cupy_refuses(device):
    x = cp.asarray(GRID)
    for error, args in [
        (TypeError, (x, x.astype(np.float64))),
        (TypeError, (x, GRID)),
        (TypeError, (x,)),
        (ValueError, (x, x[:, :2])),
        (ValueError, (x, x, x[0])),
        (ValueError, (1, 2)),
    ]:
        with pytest.raises(error):
            squared_difference()(*args)


def test_messages_name_the_line_of_the_operation(virtual):
    with pytest.raises(gpulab.KernelError, match=r"shift.operation, line 2: y = q"):
        cp.ElementwiseKernel("T x", "T y", "\ny = q", "shift")(cp.ones(3))
    with pytest.raises(gpulab.KernelError, match=r"(?s)x\[3\].*shift.operation, line 1"):
        cp.ElementwiseKernel("raw T x", "T y", "y = x[i + 1]", "shift")(cp.ones(3), cp.ones(3))


@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (0, True), (-1, False), ((0, 2), False)]
)
def test_a_reduction_along_any_axes(device, axis, keepdims):
    x = np.random.default_rng(0).random((3, 70, 40), np.float32)
    expected = np.sqrt((x.astype(float) ** 2).sum(axis, keepdims=keepdims))
    got = norm()(cp.asarray(x), axis=axis, keepdims=keepdims).get()
    np.testing.assert_allclose(got, expected, rtol=1e-6, strict=True)


def test_a_reduction_over_a_struct(device):
    preamble = """struct Best { float value; int at;
      __device__ Best(float v = -1, int i = 0) : value(v), at(i) {} };"""
    best = cp.ReductionKernel(
        "T x, T a", "int32 at", "Best(x * a, _J)", "a.value > b.value ? a : b", "at = a.at", None,
        "best", "Best", preamble=preamble,
    )  # fmt: skip
    x = np.random.default_rng(0).random((3, 700), np.float32)
    assert best(cp.asarray(x), 2, axis=1).get().tolist() == x.argmax(axis=1).tolist()


def test_they_are_inspected_traced_and_mapped(device):
    x = cp.ones(4096, np.float32)
    report = gpulab.inspect_kernel(squared_difference(), None, None, x, 1)
    assert (report.counts.global_load_sectors, report.counts.global_store_sectors) == (512, 512)
    assert gpulab.inspect_kernel(norm(), None, None, x).counts.global_load_sectors == 512
    negate = cp.ElementwiseKernel("T x", "T y", "y = -x", "negate")
    result = gpulab.process(GRID.ravel(), ops.Map(negate))
    assert result.value.tolist() == (-GRID).ravel().tolist()


def test_jit_has_cupys_types_and_pythons_operators(jit, compiler):
    @jit.rawkernel(device=True)
    def parts(a, b):
        return a // b, a % b

    @jit.rawkernel()
    def mixed(x, out, total, scale):
        column, row = jit.grid(2)
        tile = jit.shared_memory(cp.float32, 8)
        height, width = len(x), len(x[0])
        if row >= height or not column < width:
            return
        tile[row * width + column] = x[row, column]
        jit.syncthreads()
        quotient, rest = parts(cp.int32(column) - 3, 2)
        value = cp.float32(0)
        for k in range(len(x[0]) - 1, 0, -2):
            value += tile[k] ** 2
        out[0, row, column] = value * scale + cp.sqrt(x[row][column]) + max(quotient, -1) / 4 + rest
        out[1][row][column] = (column - 1) / 2 if column < 2 else cp.float64(x[row, column] * 0.1)
        jit.atomic_add(total, 0, 1)

    x, out, total = GRID[0, :2], cp.zeros((2, 2, 4)), cp.zeros(1, np.int32)
    mixed[1, (5, 2)](cp.asarray(x), out, total, 0.5)
    np.testing.assert_allclose(out.get()[0], 5 + np.sqrt(x) + [0.75, -0.25, 0.75, 0], rtol=1e-6)
    assert out.get()[1, 0].tolist() == [(2**32 - 1) / 2, 0, *(x[0, 2:] * np.float32(0.1))]
    assert total.item() == 8


def test_jit_names_the_python_line(jit):
    @jit.rawkernel()
    def shift(x, y):
        i = jit.grid(1)
        y[i] = x[i + 1]

    with pytest.raises(gpulab.KernelError, match=r"(?s)x\[4\].*y\[i\] = x\[i \+ 1\]"):
        gpulab.inspect_kernel(shift, 1, 4, cp.ones(4), cp.ones(4))
    with pytest.raises(TypeError, match=r"(?i)cannot cast"):
        shift((1,), (3,), (cp.ones(4), cp.ones(4, np.int32)))


def test_jit_takes_the_first_loop_that_fits(jit):
    @jit.rawkernel()
    def quirks(small, out):
        out[0] = cp.sqrt(small[0])  # An integer goes through half precision.
        out[1] = small[0] + small[1]  # C adds bytes as ints.
        kept = small[0] + small[1]
        out[4] = kept
        for k in jit.range(2, 4, unroll=True):
            out[k] = k**3 + k / 3

    quirks[1, 1](cp.asarray([200, 100], np.uint8), out := cp.zeros(5))
    assert out.get().tolist() == [np.sqrt(np.float16(200)), 300, 8 + 2 / 3, 28, 44]


def test_jit_sums_the_bytes_of_a_pixel(jit, compiler):
    @jit.rawkernel(device=True)
    def doubled(byte):
        byte += byte
        return byte

    @jit.rawkernel()
    def grey(pixels, out):
        out[0] = (pixels[0, 0] + pixels[0, 1] + pixels[0, 2]) / 3
        out[1] = doubled(pixels[0, 0] + pixels[0, 1])
        out[2] = -(pixels[0, 0] - pixels[0, 1]) + cp.abs(pixels[0, 0] - pixels[0, 1])

    grey[1, 1](cp.asarray([[200, 200, 50]], np.uint8), out := cp.ones(3))
    assert out.get().tolist() == [150, 800 % 256, 0]


def test_jit_reads_a_shape(virtual):
    """CuPy 14.2 cannot compile the shape of a 2D array under CUDA 13."""

    @cupyx.jit.rawkernel()
    def measure(x, out):
        height, width = x.shape
        out[0] = 10 * height + width

    measure[1, 1](cp.ones((2, 3)), out := cp.ones(1))
    assert out.item() == 23
