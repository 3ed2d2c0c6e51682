"""What hardware or Numba refuses is refused here, by name and line."""

import numba
import numpy as np
import pytest
from numba import cuda

from gpulab import KernelError, simt
from tests.simt.snippets import floats, function, kernel


def plain(value):
    return value


@cuda.jit(device=True)
def ping(n):
    return pong(n - 1) if n else 0


@cuda.jit(device=True)
def pong(n):
    return ping(n - 1) if n else 1


@cuda.jit(device=True)
def triangle(n):
    if n == 0:
        return 0
    return n + triangle(n - 1)


@cuda.jit(device=True)
def scratch():
    return cuda.local.array(4, np.float32)


@cuda.jit(device=True)
def apply(f, value):
    return f(value)


NAMES = {
    "apply": apply,
    "on_the_cpu": numba.njit("i8(i8)")(plain),
    "TILE": 16,
    "NUMPY_TILE": np.int32(16),
    "TABLE": np.ones(8, np.float32),
    "LIST": [1, 2],
    "threadIdx": cuda.threadIdx,
    **{name: globals()[name] for name in ("plain", "ping", "triangle", "scratch")},
}
ARGS = floats(8), floats(4, 4), 3
BY_NUMBA = {
    "s = cuda.shared.array(n, float32)": "known when the kernel is compiled",
    "s = cuda.shared.array((TILE, TILE + 1), float32)": "a global of its own",
    "s = cuda.shared.array(NUMPY_TILE, float32)": "Python ints",
    "s = cuda.local.array(x.size, float32)": "known when the kernel is compiled",
    "s = cuda.local.array(0, float32)": "1 or more",
    "s = cuda.shared.array(4, float)": "not an item type",
    "return x[0]": "cannot return a value",
    "a = [1, 2]; x[0] = a[n]": "a list",
    "x[0] = [k for k in range(n)][1]": "a list comprehension",
    "x[0] = {1: 2}[n]": "a dict",
    "x[0] = LIST[n]": "a global list",
    "TABLE[0] = 1": "constant memory",
    "x[0] = missing": "missing is not defined",
    "total += x[0]": "total is read before",
    "x[0] = threadIdx.x": "Write cuda.threadIdx",
    "x[0] = plain(n)": "plain Python function",
    "x[0] = ping(n)": "call each other",
    "x[0] = triangle(cuda.threadIdx.x)": "given int32 as n, and calls itself with int64",
    "x[0] = triangle(5)": "given the literal 5",
    "x[0] = triangle(n, n)": "does not fit its def",
    "x[0] = scratch()[0]": "can return an array only if",
    "x[0] = np.zeros(3)[0]": "np.zeros.*cuda.local.array",
    "x[0] = np.sqrt(x[1])": "np.sqrt.*math module",
    "x[0] = math.gcd(n, 2)": "math.gcd",
    "x[0] = math.log(x[0], 2)": "math.log cannot be called in this way",
    "x[0] = x.max()": "the method max",
    "x[0] = (x + 1)[0]": "index the array",
    "x[:] = m[0]": "Copy it in a loop",
    "x[:2] += 1": "one item at a time",
    "x[n / 2] = 1": "needs an integer.*//",
    "x[math.floor(x[0])] = 1": r"int\(\)",
    "x[0, 0] = 1": "cannot take 2 indices",
    "x[0] = n[0]": "cannot be indexed",
    "x[0] = 1j": "real number",
    "x[0] = x[1] & 1": "& needs an integer",
    "x[0] = x.shape[1]": "no item 1",
    "x.shape[0] = 1": "cannot be changed",
    "x[0] = (1, 2.0)[n]": "give it one type",
    "x[0] = x if n else 0": "a value has one type",
    "i, j = cuda.grid(1)": "unpacks 2 values from int64",
    "x[0] = cuda.grid(n)": "1, 2 or 3",
    "x[0] = cuda.threadIdx[0]": "cannot be indexed",
    "x[cuda.threadIdx] = 0": "Add .x",
    "x[0] = 2 * cuda.blockDim": "Add .x",
    "x[0] = cuda.threadIdx.w": "no attribute w",
    "x[0] = cuda.syncthreads_count(n > 0)": "takes an integer",
    "x[0] = cuda.shfl_sync(-1, uint8(n), 0)": "not uint8",
    "cuda.synchronize()": "cuda.synchronize",
    "cuda.atomic.add(x[0], 0, 1)": "takes an array and an index",
    "cuda.atomic.add(m, 0, 1)": "a tuple of 2 indices",
    "cuda.atomic.exch(x, 0, 1)": "not on a 1D float32 array",
    "print(x)": "can print strings and real numbers",
    "print(f'{n}')": "an f-string",
    "for k in reversed(range(n)): x[k] = 0": "Count down",
    "for k in n: x[k] = 0": "cannot run over int64",
    "x[(i := cuda.grid(1))] = 1": ":=",
    "del n": "del",
    "import math": "import",
    "x[0] = cuda.gird(1)": r"Did you mean cuda\.grid",
    "x[0] = cuda.libdevice.rsqrtt(1)": r"Did you mean cuda\.libdevice\.rsqrt",
    "f = lambda v: f(v - 1) if v else 0; x[0] = f(n)": "calls itself",
    "x[0] = apply(lambda v: v + n, 1)": "uses the variable n.*only constants",
    "x[0] = isinstance(x, np.ndarray)": "isinstance with ndarray",
    "x[0] = cuda.float32x2(1, 2, 3).x": "holds 2 numbers",
    "x[0] = cuda.float32x2(1, 2)[0]": "cannot be indexed",
    "v = cuda.float32x2(1, 2); v.x = 3": "cannot be changed",
    "x[0] = cuda.ballot_sync(-1, x[0])": "A vote needs an integer",
    "s = cuda.shared.array(4, float32, alignment=12)": "power of 2",
    "v = n if x[0] else None; x[0] = 1 if v else 2": "is not None",
    "x[0] = cuda.threadIdx == cuda.blockIdx": "Add .x",
    "raise ValueError(n)": "must be constants",
    "np.sin(x, x.view(np.int32))": "cannot hold",
    "x[0] = on_the_cpu(n)": "a signature for the CPU",
}
BY_HARDWARE = {
    "s = cuda.shared.array(12289, float32)": "49,156 bytes of shared memory.*48 KiB",
    "a = cuda.shared.array(8000, float32); b = cuda.shared.array(8000, float32)": "64,000 bytes",
    "s = cuda.local.array(1 << 20, float32)": "local memory",
    "x[0] = cuda.const.array_like(BIG)[n]": "65,540 bytes of constant memory.*64 KiB",
    "cuda.atomic.add(cuda.local.array(1, int32), 0, 1)": "local array",
}


@pytest.mark.parametrize(("body", "message"), (BY_NUMBA | BY_HARDWARE).items())
def test_refused_even_where_no_thread_goes(body, message):
    made = kernel(f"if n < 0:\n    {body}", "x, m, n", BIG=floats(16385), **NAMES)
    with pytest.raises(KernelError, match=f"(?s){message}.*line 3: "):
        simt.run(made, 1, 1, ARGS)


@pytest.mark.parametrize("body", ["x[0] = triangle(n)", *BY_NUMBA])
def test_numba_refuses_the_same(body, compile_offline):
    made = function(f"if n < 0:\n    {body}", "x, m, n", **NAMES)
    try:
        compile_offline(made, tuple(map(numba.typeof, ARGS)))
        refused = False
    except Exception:
        refused = True
    assert refused == (body in BY_NUMBA)


def test_a_variable_of_two_types_is_refused_only_if_it_is_read():
    body = "v = 0\nif x[0]:\n v = x\n"
    simt.run(kernel(body), 1, 1, (floats(1),))
    with pytest.raises(KernelError, match="v is 1D float32 array on one path to here and int64"):
        simt.run(kernel(body + "x[0] = v"), 1, 1, (floats(1),))


@pytest.mark.parametrize(
    ("declared", "unfit", "words"),
    [
        ("float32[::1]", floats(8)[::2], "that is not contiguous"),
        ("float32[:, ::1]", floats(4, 4).T, "in Fortran order"),
    ],
)
def test_a_signature_holds_an_array_to_its_layout(declared, unfit, words):
    strict = simt.Kernel(function("x.fill(7)"), signature=f"void({declared})")
    simt.run(strict, 1, 1, (unfit.copy(),))
    with pytest.raises(KernelError, match=f"float32 array {words}"):
        simt.run(strict, 1, 1, (unfit,))
    signatures = [strict.signature, strict.signature.replace("::1", ":")]
    simt.run(simt.Kernel(strict.py_func, signature=signatures), 1, 1, (unfit,))
    assert (unfit == 7).all()


def test_the_limits_themselves_are_allowed():
    body = "s = cuda.shared.array(12288, float32)\nx[cuda.grid(1)] = TABLE[16383]"
    x = np.zeros(1024)
    simt.run(kernel(body, TABLE=np.ones(16384, np.float32)), 1, 1024, (x,))
    assert x.all()


def test_static_and_dynamic_shared_memory_share_one_limit():
    made = kernel("s = cuda.shared.array(8192, float32)")
    assert simt.run(made, 1, 1, (floats(1),), shared_bytes=16384).work.shared_bytes == 49152
    with pytest.raises(KernelError, match=r"declares 32,768 bytes .* adds 16,385"):
        simt.run(made, 1, 1, (floats(1),), shared_bytes=16385)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ((1, 1025), "1,025 threads along x"),
        ((1, (32, 33)), "1,056 threads"),
        ((1, (1, 1, 65)), "along z"),
        (((1, 65536), 1), "65,536 blocks along y"),
        ((2**31, 1), "along x"),
        ((0, 32), "Round up"),
        ((4.0, 32), "whole number"),
        (((1, 1, 1, 1), 32), "up to three"),
        ((1, 32, 49153), "48 KiB"),
        ((1, 32, -1), "dynamic shared memory"),
    ],
)
def test_launch_shapes_that_hardware_refuses(launch, message):
    with pytest.raises(KernelError, match=message):
        simt.launch_shape(*launch)


def test_launch_shapes_become_triples_of_ints():
    assert simt.launch_shape(2**31 - 1, 1024) == ((2**31 - 1, 1, 1), (1024, 1, 1))
    assert simt.launch_shape([np.int64(2), 3], (4, 4, 64)) == ((2, 3, 1), (4, 4, 64))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (np.zeros(2, ">f4"), "big-endian"),
        (np.zeros(2, [("a", ">i4", 2)]), "big-endian"),
        ([1.0], "a list.*to_device"),
        ((1, [2]), "a list"),
        ("text", "a str"),
        (None, "NoneType"),
        (2**64, "64 bits"),
        (np.array([None]), "object"),
        (np.ma.zeros(2), "masked"),
        (np.zeros(9, "u1")[1:].view("f4"), "not multiples of 4"),
        (np.broadcast_to(0.0, 2), "read-only"),
    ],
)
def test_arguments_that_are_refused(argument, message):
    with pytest.raises(KernelError, match=f"(?i)argument 2.*{message}"):
        simt.run(kernel("x[0] = n", "n, x"), 1, 1, (1, argument))


def test_the_wrong_number_of_arguments():
    with pytest.raises(KernelError, match=r"takes 2 arguments \(a, x\), and the launch gives 1"):
        simt.run(kernel("pass", "a, x"), 1, 1, (1,))


def test_only_a_kernel_can_be_launched():
    with pytest.raises(KernelError, match="ping is a device function"):
        simt.run(ping, 1, 1, (1,))
    with pytest.raises(KernelError, match="plain is not a kernel"):
        simt.run(plain, 1, 1, (1,))
