"""Host programs that must give the same results under gpulab, on either device, and under Numba.

Each takes the `cuda` module, and returns what it found and what NumPy says it should have.
"""

import math
from collections import namedtuple
from types import SimpleNamespace

import numpy as np

PROGRAMS = []
POINT = np.dtype([("x", "f4"), ("tag", "u1"), ("mass", "f8"), ("v", "f4", (3,))], align=True)
Line = namedtuple("Line", "slope offsets")


def program(function):
    PROGRAMS.append(function)
    return function


def ramp(*shape, dtype="f4"):
    return np.arange(math.prod(shape)).astype(dtype).reshape(shape)


def adder(cuda):
    @cuda.jit
    def add(a, x):
        i = cuda.grid(1)
        if i < x.size:
            x[i] += a

    return add


@program
def numpy_arguments_go_there_and_back(cuda):
    x, y = ramp(1000), cuda.pinned_array(1000, "f4")
    y[:] = x
    add = adder(cuda)
    add[4, 256](1, x)
    add[4, 256](2, y)
    return [x, y], [ramp(1000) + 1, ramp(1000) + 2]


@program
def a_named_tuple_keeps_its_names(cuda):
    @cuda.jit
    def draw(line, y):
        i = cuda.grid(1)
        y[i] = line.slope * i + line.offsets[i]

    y = np.zeros(8, "f4")
    draw[1, 8](Line(2, cuda.to_device(ramp(8))), y)
    return [y], [3 * ramp(8)]


@program
def arrays_in_a_tuple_and_a_stream_that_waits_for_itself(cuda):
    @cuda.jit
    def subtract(pair):
        pair[1][cuda.grid(1)] -= pair[0][cuda.grid(1)]

    host = cuda.pinned_array(64, "f4")
    with cuda.stream().auto_synchronize() as stream:
        pair = cuda.to_device(ramp(64), stream=stream), cuda.to_device(3 * ramp(64), stream=stream)
        subtract[2, 32, stream](pair)
        pair[1].copy_to_host(host)
    return [host], [2 * ramp(64)]


@program
def a_ring_of_buffers_with_a_ragged_tail(cuda):
    source, result, size, add = ramp(10_007), np.zeros(10_007, "f4"), 1024, adder(cuda)
    ring = [
        (cuda.stream(), cuda.pinned_array(size, "f4"), cuda.device_array(size, "f4")) for _ in "abc"
    ]
    starts = range(0, source.size, size)
    for turn in range(len(starts) + len(ring)):
        stream, host, array = ring[turn % len(ring)]
        if turn >= len(ring):
            stream.synchronize()
            part = result[starts[turn - len(ring)] :][:size]
            part[:] = host[: part.size]
        if turn < len(starts):
            part = source[starts[turn] :][:size]
            n = part.size
            host[:n] = part
            array[:n].copy_to_device(host[:n], stream=stream)
            add.forall(n, stream=stream)(5, array[:n])
            array[:n].copy_to_host(host[:n], stream=stream)
    return [result], [source + 5]


@program
def a_stream_for_each_stage(cuda):
    host, add = cuda.pinned_array_like(ramp(4000)), adder(cuda)
    host[:] = ramp(4000)
    array = cuda.device_array_like(host)
    up, compute, down = cuda.stream(), cuda.stream(), cuda.stream()
    for start in range(0, 4000, 1000):
        part, arrived, computed = slice(start, start + 1000), cuda.event(), cuda.event(timing=False)
        cuda.to_device(host[part], stream=up, to=array[part])
        arrived.record(up)
        arrived.wait(compute)
        add[8, 128, compute](start, array[part])
        computed.record(compute)
        computed.wait(down)
        array[part].copy_to_host(host[part], stream=down)
    down.synchronize()
    return [host], [ramp(4000) + np.repeat(ramp(4) * 1000, 1000)]


@program
def the_default_stream_orders_the_others(cuda):
    host, add = cuda.pinned_array(100_000, "f4"), adder(cuda)
    host[:] = 1
    array = cuda.to_device(host, stream=cuda.stream())
    add.forall(host.size)(1, array)
    add.forall(host.size, stream=cuda.stream())(1, array)
    array.bind(0).copy_to_host(host)
    return [host], [np.full(100_000, 3, "f4")]


@program
def a_download_feeds_an_upload_with_no_wait_between(cuda):
    stream, host = cuda.stream(), cuda.pinned_array(500, "f4")
    first, second = cuda.to_device(ramp(500)), cuda.device_array(400, "f4")
    first.copy_to_host(host, stream=stream)
    second.copy_to_device(host[100:], stream=stream)
    return [second.copy_to_host(stream=stream), host], [ramp(500)[100:], ramp(500)]


@program
def plain_arrays_can_be_pinned(cuda):
    x, out, stream = ramp(50_000), np.zeros(50_000, "f4"), cuda.stream()
    with cuda.pinned(x, out):
        array = cuda.to_device(x, stream=stream)
        adder(cuda).forall(x.size, stream=stream)(1, array)
        array.copy_to_host(out, stream=stream)
        stream.synchronize()
    return [out], [x + 1]


@program
def views(cuda):
    host = ramp(6, 8)
    array = cuda.to_device(host)
    ways = (
        lambda a: a[2:5],
        lambda a: a[-1],
        lambda a: a[:, 3],
        lambda a: a[1::2, 2:6],
        lambda a: a[4:99],
        lambda a: a.reshape(2, 3, 8),
        lambda a: a.reshape((-1, 4)),
        lambda a: a.ravel()[5:11],
        lambda a: a.reshape(6, 1, 8).squeeze(),
        lambda a: a.view(np.uint8),
        lambda a: a.T,
    )
    return [way(array).copy_to_host() for way in ways], [way(host) for way in ways]


@program
def items(cuda):
    host = ramp(4, 5)
    array = cuda.to_device(host)
    for each in (array, host):
        each[1, 2] = -7
        each[2] = np.arange(5)
        each[:, 4] = 9
        each[0] = each[3]
    return [array.copy_to_host(), array[1, 2], array[-1, -1]], [host, host[1, 2], host[-1, -1]]


@program
def kernels_take_strided_views(cuda):
    array, add = cuda.to_device(ramp(100)), adder(cuda)
    add[1, 64, cuda.stream()](1000, array[::2])
    add[1, 64, cuda.stream()](2000, array[1::2])
    return [array.copy_to_host()], [ramp(100) + np.tile(np.float32([1000, 2000]), 50)]


@program
def odd_things_to_upload(cuda):
    things = (
        np.asfortranarray(ramp(3, 4)),
        np.zeros(0, "i2"),
        np.broadcast_to(ramp(4), (3, 4)),
        [1, 2, 3],
        ramp(5, dtype=">f4"),
        ramp(5, dtype="f2"),
        np.array([True, False]),
        np.array(2.5),
    )
    return [cuda.to_device(thing).copy_to_host() for thing in things], list(map(np.asarray, things))


@program
def copies_on_the_device_and_from_strided_hosts(cuda):
    first, second = cuda.device_array((3, 4), "f4"), cuda.device_array((3, 4), "f4")
    first.copy_to_device(ramp(3, 8)[:, ::2])
    second.copy_to_device(first)
    parts = [part.copy_to_host() for part in second.ravel().split(5)]
    return [np.asarray(second), *parts], [ramp(3, 8)[:, ::2], *np.split(ramp(24)[::2], [5, 10])]


@program
def records(cuda):
    @cuda.jit
    def weigh(points):
        i = cuda.grid(1)
        if i < points.size:
            points[i].mass = points[i].x * points[i].tag + points[i].v[2]

    host = np.zeros(10, POINT)
    host["x"], host["tag"], host["v"] = ramp(10), 3, 1
    array = cuda.to_device(host)
    weigh[1, 32](array[2:])
    host["mass"][2:] = 3 * ramp(10)[2:] + 1
    return [array.copy_to_host(), array[4]["mass"]], [host, host[4]["mass"]]


@program
def dynamic_shared_memory_and_a_device_function(cuda):
    @cuda.jit(device=True)
    def mirror(i):
        return cuda.blockDim.x - 1 - i

    @cuda.jit("void(float32[::1])")
    def reverse(x):
        tile = cuda.shared.array(0, np.float32)
        tile[cuda.threadIdx.x] = x[cuda.grid(1)]
        cuda.syncthreads()
        x[cuda.grid(1)] = tile[mirror(cuda.threadIdx.x)]

    array = cuda.to_device(ramp(128))
    reverse[2, 64, 0, 64 * 4](array)
    return [array.copy_to_host()], [ramp(2, 64)[:, ::-1].ravel()]


@program
def events_and_queries(cuda):
    start, end, array = cuda.event(), cuda.event(), cuda.device_array(1 << 22, "f4")
    host, stream = cuda.pinned_array_like(array), cuda.stream()
    start.record(stream)
    array.copy_to_device(host, stream=stream)
    end.record(stream)
    while not end.query():
        pass
    milliseconds = cuda.event_elapsed_time(start, end)
    free, total = cuda.current_context().get_memory_info()
    facts = [
        start.elapsed_time(end) == milliseconds > 0.01,
        0 < free <= total - array.nbytes,
        cuda.get_current_device().WARP_SIZE == 32,
        cuda.is_available() and cuda.is_cuda_array(array) and not cuda.is_cuda_array(host),
    ]
    return [np.array(facts)], [np.ones(4, bool)]


@program
def arrays_like_others_keep_the_order_of_their_axes(cuda):
    rows = cuda.to_device(np.zeros((6, 4), order="F"))[:3]
    turned = np.zeros((2, 3, 4)).transpose(1, 0, 2)
    makers = cuda.device_array_like, cuda.pinned_array_like, cuda.mapped_array_like
    found = [make(array).strides for make in makers for array in (rows, turned)]
    return found, [np.array((8, 24)), np.array(turned.strides)] * 3


@program
def an_array_may_have_strides_of_its_own(cuda):
    array = cuda.device_array((3, 2), "f4", strides=(32, 4))
    array[:] = ramp(3, 2)
    return [array.strides, array.alloc_size, array[2].copy_to_host()], [
        np.array((32, 4)),
        np.array(72),
        ramp(3, 2)[2],
    ]


@program
def kernels_use_mapped_memory_in_place(cuda):
    made, lent, add = cuda.mapped_array(100, "f4"), ramp(2000), adder(cuda)
    made[:] = ramp(100)
    stream = cuda.stream()
    add[1, 128, stream](1, made)
    stream.synchronize()
    with cuda.mapped(lent) as view:
        add.forall(1000)(2, view[1000:])
        cuda.synchronize()
    return [np.array(made), lent[998:1002]], [ramp(100) + 1, np.float32([998, 999, 1002, 1003])]


@program
def hints_say_which_way_an_argument_moves(cuda):
    kept, changed = ramp(4), ramp(4)
    adder(cuda)[1, 4](1, cuda.In(kept))
    adder(cuda)[1, 4](1, cuda.InOut(changed))
    return [kept, changed], [ramp(4), ramp(4) + 1]


@program
def another_librarys_array_is_shared_through_its_interface(cuda):
    stream = cuda.stream()
    array = cuda.to_device(ramp(8), stream=stream)
    foreign = SimpleNamespace(__cuda_array_interface__=array[::2].__cuda_array_interface__)
    adder(cuda)[1, 4](10, foreign)
    whole = cuda.from_cuda_array_interface(array.__cuda_array_interface__ | {"shape": (2, 4)})
    found = [whole.copy_to_host(), int(whole.stream) == int(stream)]
    return found, [np.float32([[10, 1, 12, 3], [14, 5, 16, 7]]), np.True_]


@program
def a_specialized_kernel_runs(cuda):
    array, add = cuda.to_device(ramp(4)), adder(cuda)
    special = add.specialize(1, array)
    special[1, 4, cuda.per_thread_default_stream()](1, array)
    return [array.copy_to_host(), special is add.specialize(2, array)], [ramp(4) + 1, np.True_]


def plus(a, b):
    return a + b


def vectorized_plus(cuda):
    return cuda.vectorize(["f4(f4, f4)", "i8(i8, i8)"], target="cuda")(plus)


def product(cuda):
    @cuda.guvectorize(["void(f4[:, :], f4[:], f4, f4[:], f4[:])"], "(m,n),(n),()->(m),()")
    def scaled_product(matrix, vector, scale, result, last):
        for row in range(matrix.shape[0]):
            total = 0.0
            for column in range(matrix.shape[1]):
                total += matrix[row, column] * vector[column]
            result[row] = scale * total
        last[0] = result[-1]

    return scaled_product


@program
def a_ufunc_broadcasts(cuda):
    add, column, row = vectorized_plus(cuda), ramp(4, 1), ramp(5, 4).T
    found = [add(column, row), add(row, 2), add(1, 2), add([1, 2], (3, 4))]
    return found, [column + row, row + 2, np.array([3]), np.array([4, 6])]


@program
def a_ufuncs_result_stays_where_its_arguments_are(cuda):
    add, stream = vectorized_plus(cuda), cuda.stream()
    array, host = cuda.to_device(ramp(300), stream=stream), np.empty(300, "f4")
    doubled = add(array, ramp(300), stream=stream)
    add(doubled, array, out=array, stream=stream)
    stream.synchronize()
    add(array, 1, out=host)
    return [doubled.copy_to_host(), host], [2 * ramp(300), 3 * ramp(300) + 1]


@program
def a_gufunc_takes_rows_and_matrices(cuda):
    multiply, matrices, vector = product(cuda), ramp(2, 5, 3, 4), ramp(4)
    result, last = multiply(matrices, vector, 2.0)
    outputs = cuda.device_array((5, 3), "f4"), cuda.device_array(5, "f4")
    multiply(cuda.to_device(matrices[0]), vector, ramp(5), *outputs)
    expected = matrices @ vector
    return [result, last, outputs[0].copy_to_host()], [
        2 * expected,
        2 * expected[..., -1],
        ramp(5, 1) * expected[0],
    ]


@program
def reductions_join_every_item(cuda):
    total, sizes = cuda.reduce(plus), (0, 1, 255, 257, 70_001)
    result = cuda.to_device(np.zeros(2, "i8"))
    total(cuda.to_device(np.arange(10)), size=4, res=result, init=100)
    found = [total(np.arange(n), init=5) for n in sizes]
    found += [result.copy_to_host(), vectorized_plus(cuda).reduce(np.arange(1001))]
    return found, [*(np.arange(n).sum() + 5 for n in sizes), np.array([106, 0]), np.int64(500500)]


MISTAKES = {
    "float64": lambda cuda: cuda.device_array(4).copy_to_device(ramp(4)),
    "last chunk": lambda cuda: cuda.device_array(4, "f4").copy_to_device(ramp(3)),
    "same shape": lambda cuda: cuda.to_device(ramp(4)).copy_to_host(ramp(5)),
    "not contiguous": lambda cuda: cuda.to_device(ramp(8)[::2]),
    "one run of bytes": lambda cuda: cuda.to_device(ramp(8))[::2].copy_to_device(ramp(4)),
    "Fortran": lambda cuda: cuda.to_device(ramp(2, 3)).copy_to_host(np.empty((2, 3), "f4", "F")),
    "reversed": lambda cuda: cuda.to_device(ramp(8))[::-1].copy_to_host(),
    "whole numbers": lambda cuda: cuda.device_array(10 / 2),
    "integers and slices": lambda cuda: cuda.to_device(ramp(8))[[1, 2]],
    "need a copy": lambda cuda: cuda.to_device(ramp(4, 4))[:, :2].reshape(8),
    "Cannot assign": lambda cuda: cuda.to_device(ramp(4)).setitem(slice(None), ramp(3)),
    "cannot allocate": lambda cuda: cuda.device_array(1 << 40, "u1"),
    "how many threads": lambda cuda: adder(cuda)(1, ramp(4)),
    "A launch is": lambda cuda: adder(cuda)[4](1, ramp(4)),
    "1,024": lambda cuda: adder(cuda)[1, 2048](1, ramp(4)),
    "big-endian": lambda cuda: adder(cuda)[1, 4](1, cuda.to_device(ramp(4, dtype=">f4"))),
    "list": lambda cuda: adder(cuda)[1, 4](1, [1.0, 2.0]),
    "only in stream 0": lambda cuda: adder(cuda)[1, 4, cuda.stream()](1, ramp(4)),
    "but is given .float64": lambda cuda: vectorized_plus(cuda)(np.ones(2), np.ones(2)),
    "fit 2 signatures": lambda cuda: vectorized_plus(cuda)(1.0, 2.0),
    "cannot broadcast": lambda cuda: vectorized_plus(cuda)(ramp(2), ramp(3)),
    "empty array": lambda cuda: vectorized_plus(cuda).reduce(ramp(0)),
    "list of signatures": lambda cuda: cuda.vectorize(plus)(ramp(2), ramp(2)),
    "one length": lambda cuda: product(cuda)(ramp(3, 4), ramp(3), 1.0),
    "equal, or absent": lambda cuda: product(cuda)(ramp(2, 3, 4), ramp(5, 4), 1.0),
    "takes 3 inputs": lambda cuda: product(cuda)(ramp(3, 4)),
    "output holds": lambda cuda: product(cuda)(ramp(3, 4), ramp(4), 1.0, ramp(2), ramp(2)),
    "one dimension": lambda cuda: cuda.reduce(plus)(ramp(2, 2)),
    "no device 9": lambda cuda: cuda.select_device(9),
    "fixed already": lambda cuda: adder(cuda).specialize(1, ramp(4)).specialize(1, ramp(4)),
    "no time": lambda cuda: cuda.event().elapsed_time(cuda.event()),
}
"""Things that Numba refuses, under words from gpulab's own refusal."""
