"""Threads may wait for one another in a loop, as they can on a GPU."""

import numpy as np
import pytest

import gpulab
from gpulab import KernelError, RaceError, cuda, simt
from tests.simt.snippets import kernel

pytestmark = pytest.mark.filterwarnings("ignore:.*(Host array|Grid size|NumPy array)")


def counters(count=1):
    return np.zeros(count, np.int32)


@cuda.jit(device=True)
def lock(mutex):
    while cuda.atomic.cas(mutex, 0, 0, 1) != 0:
        pass
    cuda.threadfence()


@cuda.jit(device=True)
def unlock(mutex):
    cuda.threadfence()
    cuda.atomic.exch(mutex, 0, 0)


@cuda.jit
def lock_between_barriers(state, out):
    mutex, count = cuda.shared.array(1, np.int32), cuda.shared.array(1, np.int32)
    if cuda.threadIdx.x == 0:
        mutex[0] = count[0] = 0
    cuda.syncthreads()
    lock(mutex)
    count[0] += 1
    unlock(mutex)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        lock(state)
        out[0] += count[0]
        unlock(state)


@cuda.jit
def lock_held_across_a_barrier(state, out):
    if cuda.threadIdx.x == 0:
        lock(state)
    cuda.syncthreads()
    if cuda.threadIdx.x == 1:
        out[0] += cuda.blockDim.x
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        unlock(state)


@cuda.jit
def lock_inside_its_loop(state, out):
    done = False
    while not done:
        if cuda.atomic.exch(state, 0, 1) == 0:
            cuda.threadfence()
            out[0] += 1
            unlock(state)
            done = True


@cuda.jit
def lock_freed_by_a_plain_store(state, out):
    lock(state)
    out[0] += 1
    cuda.threadfence()
    state[0] = 0


@cuda.jit
def ticket_lock(state, out):
    ticket = cuda.atomic.add(state, 0, 1)
    while cuda.atomic.add(state, 1, 0) != ticket:
        pass
    cuda.threadfence()
    out[0] += 1
    cuda.threadfence()
    cuda.atomic.add(state, 1, 1)


@cuda.jit
def compare_and_swap_loop(state, out):
    old = out[0]
    while cuda.atomic.cas(out, 0, old, old + 1) != old:
        old = cuda.atomic.add(out, 0, 0)


@pytest.mark.parametrize(
    "made",
    [
        lock_between_barriers,
        lock_held_across_a_barrier,
        lock_inside_its_loop,
        lock_freed_by_a_plain_store,
        ticket_lock,
        compare_and_swap_loop,
    ],
    ids=lambda made: made.py_func.__name__,
)
def test_no_update_is_lost(device, made):
    out = counters()
    made[2, 40](counters(2), out)
    assert out[0] == 80


def test_each_block_may_wait_for_the_one_before(device):
    @cuda.jit
    def chained_scan(ready, sums):
        b = cuda.blockIdx.x
        if cuda.threadIdx.x == 0 and b > 0:
            while cuda.atomic.add(ready, b - 1, 0) == 0:
                pass
            cuda.threadfence()
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            sums[b] += sums[b - 1] if b else 0
            cuda.threadfence()
            cuda.atomic.exch(ready, b, 1)

    sums = np.arange(40)
    chained_scan[40, 32](counters(40), sums)
    np.testing.assert_array_equal(sums, np.arange(40).cumsum())


def test_blocks_may_meet_at_a_barrier_made_of_a_counter(device):
    @cuda.jit
    def reverse(arrived, x, out):
        i = cuda.grid(1)
        x[i] += 1
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            cuda.threadfence()
            cuda.atomic.add(arrived, 0, 1)
            while cuda.atomic.add(arrived, 0, 0) < cuda.gridDim.x:
                pass
            cuda.threadfence()
        cuda.syncthreads()
        out[i] = x[x.size - 1 - i]

    x, out = np.arange(40 * 32), np.zeros(40 * 32)
    reverse[40, 32](counters(), x, out)
    np.testing.assert_array_equal(out, np.arange(40 * 32, 0, -1))


@cuda.jit
def poll_with_an_atomic(producer, flag, data):
    i = cuda.grid(1)
    if i == 64 - producer:
        while cuda.atomic.add(flag, 0, 0) == 0:
            cuda.nanosleep(20)
        cuda.threadfence()
        data[1] = data[0]
    elif i == producer:
        data[0] = 7
        cuda.threadfence()
        flag[0] = 1


@cuda.jit
def poll_with_a_load(producer, flag, data):
    i = cuda.grid(1)
    if i == 64 - producer:
        while flag[0] == 0:
            cuda.threadfence()
        cuda.threadfence()
        data[1] = data[0]
    elif i == producer:
        data[0] = 7
        cuda.threadfence()
        flag[0] = 1


@pytest.mark.parametrize("made", [poll_with_an_atomic, poll_with_a_load])
@pytest.mark.parametrize(("producer", "blocks"), [(0, 1), (64, 1), (0, 2), (64, 2)])
def test_a_thread_may_wait_for_any_other(device, made, producer, blocks):
    data = counters(2)
    made[blocks, 128 // blocks](producer, counters(), data)
    assert data.tolist() == [7, 7]


def test_blocks_may_take_work_from_a_queue(device):
    @cuda.jit
    def made(taken, out):
        while True:
            item = cuda.atomic.add(taken, 0, 1)
            if item >= out.size:
                break
            out[item] += item

    out = counters(5000)
    made[20, 8](counters(), out)
    np.testing.assert_array_equal(out, np.arange(5000))


def test_a_launch_that_is_run_again_prints_and_counts_once(virtual, capsys):
    body = """
        print(cuda.grid(1))
        lock(mutex)
        out[0] += 1
        unlock(mutex)
    """
    made, out = kernel(body, "mutex, out", lock=lock, unlock=unlock), counters()
    report = gpulab.inspect_kernel(made, 1, 3, counters(), out)
    assert capsys.readouterr().out == "0\n1\n2\n"
    assert out[0] == report.counts.global_store_requests == 3


def test_a_lock_without_fences_is_a_race_that_names_the_cure():
    body = "while cuda.atomic.cas(x, 0, 0, 1):\n pass\nx[1] += 1\ncuda.atomic.exch(x, 0, 0)"
    with pytest.raises(RaceError, match=r"must call cuda\.threadfence\(\)"):
        simt.run(kernel(body), 1, 8, (counters(2),))


def test_a_lock_that_is_never_freed_ends_at_the_budget():
    made = kernel("while cuda.atomic.cas(x, 0, 0, 1):\n pass")
    with simt.work_budget(2e6), pytest.raises(KernelError, match=r"(?s)thread 1 .*line 2"):
        simt.run(made, 1, 8, (counters(),))


def test_a_wait_may_give_up():
    body = (
        "n = 0\nwhile n < 50 and cuda.atomic.add(x, 0, 0) == 0:\n n += 1\ncuda.atomic.add(x, 1, n)"
    )
    x = counters(2)
    simt.run(kernel(body), 1, 2, (x,))
    assert x[1] == 100
