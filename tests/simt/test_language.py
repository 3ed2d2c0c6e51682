"""What Numba compiles runs on both devices, and gives the same values."""

import collections
import enum
import operator

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

import gpulab
from gpulab import KernelError, cuda
from tests.simt.snippets import function

Pair = collections.namedtuple("Pair", "low high")
Colour = enum.Enum("Colour", {"red": 1, "blue": 4})


@cuda.jit(device=True)  # noqa: RET503
def positive_part(v):
    if v > 0:
        return v


@cuda.jit(device=True)
def call(f, *args):
    return f(*args)


@numba.njit
def double(v):
    return 2 * v


@register_jitable
def triple(v):
    return 3 * v


NAMES = {
    **{each.__name__: each for each in (Pair, Colour, positive_part, call, double, triple)},
    "cuda": cuda,
    "operator": operator,
    "literal_unroll": cuda.literal_unroll,
}
CASES = {
    "y[i] = math.erfc(27.0 + i) > 0": [1, 0, 0, 0],
    "s = cuda.local.array(2, np.dtype('i2'))\ns[0] = i + 0.5\ny[i] = s[0]": [0, 1, 2, 3],
    "def add(v):\n    return v + i\ny[i] = add(10)": [10, 11, 12, 13],
    "f = lambda v, by=2: v * by\ny[i] = f(i) + f(1, 5)": [5, 7, 9, 11],
    "k = 1\nf = lambda: k\nif i > 1:\n    k = 7\ny[i] = f()": [1, 1, 7, 7],
    "def f():\n    return i\ndef g(i):\n    return 10 * i + f()\ny[i] = g(2)": [20, 21, 22, 23],
    "def row(r):\n    return m[r]\ny[i] = row(i % 2)[1]": [1, 4, 1, 4],
    "s = 0\ndef add(v):\n    nonlocal s\n    s += v\nadd(0.5)\nadd(i)\ny[i] = s": [
        0.5,
        1.5,
        2.5,
        3.5,
    ],
    "k = 3\ny[i] = call(lambda v: v + k, i)": [3, 4, 5, 6],
    "y[i] = double(i) + triple(1)": [3, 5, 7, 9],
    "y[i] = isinstance(i, int) + 2 * isinstance(m[0, 0], (int, np.float32))": [1] * 4,
    "y[i] = isinstance(float32(i), float) + 2 * isinstance(m.shape, tuple)": [2] * 4,
    "y[i] = m.flat[i + 1] + 10 * m.T.flat[i]": [1, 32, 13, 44],
    "y.reshape(2, 2).flat[3 - i] = i": [3, 2, 1, 0],
    "for v in m.flat:\n    y[i] += v * i": [0, 15, 30, 45],
    "for r, c in np.ndindex(m.shape):\n    y[i] += r * c": [3] * 4,
    "for place, v in np.ndenumerate(m):\n    y[i] += place[0] * v": [12] * 4,
    "for v in np.nditer(m):\n    y[i] += v.item()": [15] * 4,
    "steps = range(i, 6, 2)\nfor k in steps:\n    y[i] += k + len(steps) + steps.step": [
        21,
        24,
        14,
        16,
    ],
    "for v in literal_unroll((1, 0.5, True)):\n    if i == 3:\n        break\n    y[i] += v": [
        *(2.5, 2.5, 2.5, 0)
    ],
    "match i:\n    case 0 | 3:\n        y[i] = 9\n    case k if k > 1:\n        y[i] = k": [
        9,
        0,
        2,
        9,
    ],
    "v = positive_part(i - 1)\ny[i] = -1 if v is None else v": [-1, -1, 1, 2],
    "v = None\nif i % 2:\n    v = i\nif v is not None:\n    y[i] = v": [0, 1, 0, 3],
    "for k in range(3):\n    if k == 0:\n        p = i\n    else:\n        p += 1\ny[i] = p": [
        2,
        3,
        4,
        5,
    ],
    "y[i] = Pair(high=i, low=1).high + ((i, 1) < (2, 0)) + ((1,) + m.shape)[2]": [4, 5, 5, 6],
    "y[i] = (i in range(1, 4, 2)) + 2 * (i + 4 in m) + 4 * (i in [0, m.ndim])": [6, 3, 4, 1],
    "c = Colour.red if i else Colour['blue']\ny[i] = c.value + (c == Colour.red)": [4, 2, 2, 2],
    "y[i] = operator.sub(i, 1) * operator.lt(i, 3)": [-1, 0, 1, 0],
    "y[i] = m[None, :, 1][0, i % 2]": [1, 4, 1, 4],
    "y[i] = (m.mean(), m[1].prod(), np.var(m[0]) * 3, float(m.argmax()))[i]": [2.5, 60, 2, 5],
    "y[i] = np.count_nonzero(m) + m.any() + m.all()": [6] * 4,
    "if i == 0:\n    np.maximum(m[0, :2], m[:, :1], y.reshape(2, 2))": [0, 1, 3, 3],
    "v = cuda.float32x3(cuda.float2(i, 2), 0.5)\ny[i] = v.x + v.y * v.z": [1, 2, 3, 4],
    "cuda.stcs(y, i, cuda.ldcg(m, (1, i % 3)))": [3, 4, 5, 3],
    "h = np.float16(2048)\ny[i] = h + np.float16(i)": [2048, 2048, 2050, 2052],
    "y[i] = np.float16(2048) + uint8(i)": [2048, 2049, 2050, 2051],
    "y[i] = cuda.fp16.hfma(np.float16(i), 2, 0.1)": np.float16([0.1, 2.1, 4.1, 6.1]).tolist(),
    "y[i] = cuda.bf16.bfloat16(256) + cuda.bf16.bfloat16(i)": [256, 256, 258, 260],
    "y[i] = cuda.libdevice.roundf(i - 1.5) + cuda.libdevice.sincos(0.0)[1]": [-1, 0, 2, 3],
    "y[i] = cuda.fma(1 + 2.0**-30, 1 - 2.0**-30, y[i] - 1)": [-(2.0**-60)] * 4,
    "y[i] = math.remainder(1e17 + y[i], 3.0) + math.remainder(i + 0.0, 2.0)": [1, 2, 1, 0],
    "y[i] = round((1e300, 1.5, 1234.5, 0.125)[i], (20, 400, -2, 2)[i])": [1e300, 1.5, 1200, 0.12],
    "y[i] = uint64(2**53 + i) == int64(2**53)": [1, 1, 0, 0],
    "y[i] = cmath.polar(cmath.rect(i + 0.0, 0.0))[0] + int32(i).bit_count()": [0, 2, 3, 5],
}


@pytest.mark.parametrize(("body", "expected"), CASES.items())
def test_value(device, body, expected):
    y = np.zeros(4)
    kernel = cuda.jit(function(f"i = cuda.grid(1)\n{body}", "m, y", **NAMES))
    kernel[1, 4](np.arange(6.0).reshape(2, 3), y)
    assert y.tolist() == expected


def test_a_grid_waits_for_all_its_blocks(device):
    @cuda.jit
    def rotate(x, turns):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for _ in range(turns):
            value = x[(i + 40) % x.size]
            grid.sync()
            x[i] = value
            grid.sync()

    x = np.arange(40 * 32)
    rotate[40, 32](x, 3)
    assert np.array_equal(x, np.roll(np.arange(x.size), -120))


def test_atomics_work_on_the_parts_of_a_complex_array(device):
    @cuda.jit
    def kernel(z):
        cuda.atomic.add(z.real, 0, 1.0)
        cuda.atomic.sub(z.imag, 1, 1.0)

    z = np.array([2j, 5])
    kernel[2, 4](z)
    assert z.tolist() == [8 + 2j, 5 - 8j]


def test_names_may_be_imported_from_the_submodules(device):
    from gpulab.cuda import libdevice
    from gpulab.cuda.fp16 import hmul

    @cuda.jit
    def kernel(h, x):
        h[0] = hmul(h[0], h[0])
        x[0] = libdevice.rsqrt(x[0])

    h, x = np.float16([3]), np.array([16.0])
    kernel[1, 1](h, x)
    assert (h[0], x[0]) == (9, 0.25)


def test_a_global_device_array_is_shared_with_the_host(device):
    table = cuda.to_device(np.arange(4.0))

    @cuda.jit(device=True)
    def look_up(i):
        return table[i]

    @cuda.jit
    def kernel(by):
        table[cuda.grid(1)] = look_up(cuda.grid(1)) * by

    kernel[1, 4](2)
    kernel[1, 4](5)
    assert table.copy_to_host().tolist() == [0, 10, 20, 30]
    assert gpulab.inspect_kernel(kernel, 1, 4, 3).counts.global_store_requests == 1


def test_an_enum_member_may_be_an_argument(device):
    @cuda.jit
    def kernel(colour, y):
        y[0] = colour.value + (colour is Colour.blue)

    y = np.zeros(1)
    kernel[1, 1](Colour.blue, y)
    assert y[0] == 5


def test_an_enums_values_may_be_tuples(virtual):
    size = enum.Enum("Size", {"small": (1, 2.5), "large": (3, 4.0)})
    y = np.zeros(1)
    kernel = cuda.jit(function("y[0] = s.value[1] + (s == S.small)", "s, y", S=size))
    kernel[1, 1](size.small, y)
    assert y[0] == 3.5


def test_an_arrays_maximum_needs_numbas_runtime_library(virtual, monkeypatch):
    x = np.array([[1, 7], [np.nan, 2]])
    kernel = cuda.jit(function("x[0, 0], x[0, 1] = np.nanmax(x), x.min()"))
    with pytest.raises(KernelError, match=r"Write max\(x\)"):
        kernel[1, 1](x)
    monkeypatch.setenv("NUMBA_CUDA_ENABLE_NRT", "1")
    kernel[1, 1](x)
    np.testing.assert_array_equal(x[0], [7, np.nan])


def test_dates_and_strings(virtual):
    @cuda.jit
    def kernel(days, wait, labels):
        i = cuda.grid(1)
        if days[i] - days[0] >= wait:
            labels[i] = "late"

    days, labels = np.arange("2024-02-28", "2024-03-03", dtype="M8[D]"), np.zeros(4, "U6")
    kernel[1, 4](days, np.timedelta64(36, "h"), labels)
    assert labels.tolist() == ["", "", "late", "late"]
    with gpulab.trace(dry_run=True) as timeline:
        kernel[1, 4](cuda.device_array_like(days), days[1] - days[0], cuda.device_array(4, "U6"))
    assert timeline.seconds > 0


def test_cuda_jit_takes_a_function_that_njit_has_decorated(device):
    on_device = cuda.jit(device=True)(double)
    x = np.array([3.0])
    cuda.jit(function("x[0] = f(x[0])", f=on_device))[1, 1](x)
    assert x[0] == 6


def test_using_the_result_of_a_function_that_fell_off_its_end_names_it(virtual):
    kernel = cuda.jit(function("i = cuda.grid(1)\nx[i] = positive_part(x[i])", **NAMES))
    kernel[1, 2](np.array([1.0, 2.0]))
    with pytest.raises(KernelError, match=r"thread 1 .* None.* through positive_part"):
        kernel[1, 2](np.array([1.0, -1.0]))


@pytest.mark.parametrize("body", ["x[0] / x[1]", "int(x[0]) // int(x[1])", "x[0] % x[1]"])
def test_division_by_zero_raises_only_in_a_debug_kernel(device, body):
    cuda.jit(function(f"x[0] = {body}"))[1, 1](np.array([1.0, 0.0]))
    kernel = cuda.jit(debug=True, opt=False)(function(f"x[0] = {body}"))
    with pytest.raises(KernelError, match=r"(?i)zero"):
        kernel[1, 1](np.array([1.0, 0.0]))


def test_a_record_field_at_a_misaligned_offset_is_refused(device):
    kernel = cuda.jit(function("y[0] = records[0].value", "records, y"))
    with pytest.raises(KernelError, match="not aligned"):
        kernel[1, 1](np.zeros(4, [("tag", "u1"), ("value", "f4")]), np.zeros(1))


def test_an_array_field_of_packed_records_is_misaligned_from_the_second_on(virtual):
    kernel = cuda.jit(function("y[cuda.grid(1)] = r[cuda.grid(1)].position[1]", "r, y"))
    records = np.zeros(4, [("position", "f4", (3,)), ("tag", "u1")])
    kernel[1, 1](records, np.zeros(4))
    with pytest.raises(KernelError, match=r"thread 1 .* misaligned"):
        kernel[1, 4](records, np.zeros(4))
