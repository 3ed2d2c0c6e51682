"""Races that a GPU runs rightly run here too, and the real races that look like them do not."""

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

import gpulab
from gpulab import RaceError, cuda, simt
from tests.simt.snippets import floats, kernel

pytestmark = pytest.mark.filterwarnings("ignore:.*(Host array|Grid size|NumPy array)")

NODES = 200


@cuda.jit
def guarded_min(x, result):
    i = cuda.grid(1)
    if x[i] < result[0]:
        cuda.atomic.min(result, 0, x[i])


@cuda.jit
def guarded_min_through_a_variable(x, result):
    i = cuda.grid(1)
    best = result[0]
    if x[i] < best:
        cuda.atomic.min(result, 0, x[i])


@pytest.mark.parametrize("made", [guarded_min, guarded_min_through_a_variable])
def test_a_plain_read_may_guard_atomic_min(device, made):
    x, result = np.random.default_rng(0).random(40 * 256), np.array([np.inf])
    made[40, 256](x, result)
    assert result[0] == x.min()


@cuda.jit
def set_flag(x, found):
    if x[cuda.grid(1)] > 100:
        found[0] = 1


@cuda.jit
def set_flag_unless_set(x, found):
    if x[cuda.grid(1)] > 100 and not found[0]:
        found[0] = 1


@cuda.jit
def stop_once_found(x, found):
    for i in range(cuda.grid(1) % 64, x.size, 640):
        if found[0]:
            return
        if x[i] > 100:
            found[0] = 1


@cuda.jit
def set_shared_flag(x, found):
    flag = cuda.shared.array(1, np.int32)
    flag[0] = 0
    cuda.syncthreads()
    if x[cuda.grid(1)] > 100:
        flag[0] = 1
    cuda.syncthreads()
    if flag[0]:
        found[0] = 1


@pytest.mark.parametrize("made", [set_flag, set_flag_unless_set, stop_once_found, set_shared_flag])
def test_many_threads_may_set_one_flag(device, made):
    found = np.zeros(1, np.int32)
    made[40, 256](np.arange(40 * 256), found)
    assert found[0] == 1


def test_a_benign_race_is_flagged():
    report = gpulab.inspect_kernel(set_flag, 4, 64, np.arange(256), np.zeros(1))
    (flag,) = report.flags
    assert (flag.kind, flag.line.text) == ("benign_race", "found[0] = 1")
    assert "found[0]" in flag.message
    assert "same value" in flag.message


def test_threads_may_read_back_a_value_that_they_all_wrote(device):
    @cuda.jit
    def made(scale, out):
        factor = cuda.shared.array(1, np.float64)
        factor[0] = cuda.blockIdx.x
        scale[0] = 2 + 1j
        out[cuda.grid(1)] = factor[0] * scale[0].real

    out = np.zeros(40 * 256)
    made[40, 256](np.zeros(1, complex), out)
    np.testing.assert_array_equal(out, np.repeat(2 * np.arange(40), 256))


def test_a_broadcast_may_copy_the_first_item_onto_itself(device):
    @cuda.jit
    def made(x):
        x[cuda.grid(1)] = x[0]

    x = np.arange(7, 71)
    made[2, 32](x)
    assert (x == 7).all()


def test_a_sieve_may_cross_a_number_out_twice(device):
    @cuda.jit
    def sieve(prime):
        n = cuda.grid(1) + 2
        if prime[n]:
            for multiple in range(n * n, prime.size, n):
                prime[multiple] = False

    prime = np.arange(1000) > 1
    sieve[2, 16](prime)
    assert prime.sum() == 168


def graph():
    random = np.random.default_rng(1)
    weights = random.integers(1, 9, (NODES, NODES)) * (random.random((NODES, NODES)) < 0.03)
    return csr_array(weights.astype(np.int32))


def until_unchanged(step):
    for level in range(NODES):
        changed = cuda.to_device(np.zeros(1, np.int32))
        step(level, changed)
        if not changed.copy_to_host()[0]:
            return


def test_a_breadth_first_search_may_label_a_node_from_several_parents(device):
    @cuda.jit
    def expand(starts, targets, depth, level, changed):
        u = cuda.grid(1)
        if u < depth.size and depth[u] == level:
            for edge in range(starts[u], starts[u + 1]):
                v = targets[edge]
                if depth[v] == -1:
                    depth[v] = level + 1
                    changed[0] = 1

    edges, depth = graph(), cuda.to_device(np.array([0] + [-1] * (NODES - 1)))
    arrays = cuda.to_device(edges.indptr), cuda.to_device(edges.indices), depth
    until_unchanged(lambda level, changed: expand[4, 64](*arrays, level, changed))
    expected = csgraph.shortest_path(edges, unweighted=True, indices=0)
    np.testing.assert_array_equal(depth.copy_to_host(), np.nan_to_num(expected, posinf=-1))


def test_shortest_paths_may_read_distances_that_atomic_min_is_lowering(device):
    @cuda.jit
    def relax(starts, targets, weights, distance, changed):
        u = cuda.grid(1)
        if u < distance.size:
            for edge in range(starts[u], starts[u + 1]):
                through = distance[u] + weights[edge]
                if cuda.atomic.min(distance, targets[edge], through) > through:
                    changed[0] = 1

    edges, distance = graph(), cuda.to_device(np.array([0] + [9999] * (NODES - 1)))
    arrays = [cuda.to_device(a) for a in (edges.indptr, edges.indices, edges.data)]
    until_unchanged(lambda level, changed: relax[4, 64](*arrays, distance, changed))
    expected = np.minimum(csgraph.shortest_path(edges, indices=0), 9999)
    np.testing.assert_array_equal(distance.copy_to_host(), expected)


def test_the_last_warp_of_a_reduction_may_go_on_without_barriers(device):
    @cuda.jit
    def total(x, out):
        sums = cuda.shared.array(64, np.float64)
        t = cuda.threadIdx.x
        sums[t] = x[cuda.grid(1)]
        cuda.syncthreads()
        half = cuda.blockDim.x // 2
        while half > 0:
            if t < half:
                sums[t] += sums[t + half]
            half //= 2
        if t == 0:
            out[cuda.blockIdx.x] = sums[0]

    x, out = np.arange(256.0), np.zeros(4)
    total[4, 64](x, out)
    np.testing.assert_array_equal(out, x.reshape(4, 64).sum(axis=1))
    assert "syncwarp" in gpulab.inspect_kernel(total, 4, 64, x, out).flags[0].message


@cuda.jit
def last_thread_sums(x, parts, done, total):
    if cuda.threadIdx.x == 0:
        part = 0.0
        for k in range(32):
            part += x[32 * cuda.blockIdx.x + k]
        parts[cuda.blockIdx.x] = part
        cuda.threadfence()
        if cuda.atomic.inc(done, 0, cuda.gridDim.x) == cuda.gridDim.x - 1:
            whole = 0.0
            for k in range(cuda.gridDim.x):
                whole += parts[k]
            total[0] = whole
            done[0] = 0


@cuda.jit
def last_block_sums(x, parts, done, total):
    is_last = cuda.shared.array(1, np.bool_)
    t = cuda.threadIdx.x
    cuda.atomic.add(parts, cuda.blockIdx.x, x[cuda.grid(1)])
    cuda.threadfence()
    cuda.syncthreads()
    if t == 0:
        is_last[0] = cuda.atomic.add(done, 0, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if is_last[0]:
        for k in range(t, cuda.gridDim.x, cuda.blockDim.x):
            cuda.atomic.add(total, 0, parts[k])
        if t == 1:
            done[0] = 0


@pytest.mark.parametrize("blocks", [8, 100])
@pytest.mark.parametrize("made", [last_thread_sums, last_block_sums])
def test_the_last_block_may_sum_the_parts_and_reset_its_counter(device, made, blocks):
    x, done, total = np.arange(32.0 * blocks), np.zeros(1, np.uint32), np.zeros(1)
    made[blocks, 32](x, np.zeros(blocks), done, total)
    assert (total[0], done[0]) == (x.sum(), 0)


HAND_OVER = """
    i = cuda.grid(1)
    x[i] = i
    {}
    if cuda.atomic.add(x, 999, 1) >= cuda.gridsize(1) - 1:
        v = x[0]
"""


def test_a_fence_orders_only_its_own_scope():
    in_block = kernel(HAND_OVER.format("cuda.threadfence_block()"))
    simt.run(in_block, 1, 64, (floats(1000),))
    simt.run(kernel(HAND_OVER.format("cuda.threadfence()")), 8, 8, (floats(1000),))
    with pytest.raises(RaceError, match=r"threadfence_block\(\) serves only its own block"):
        simt.run(in_block, 8, 8, (floats(1000),))


SHARED = "s = cuda.shared.array(64, float32)\nt = cuda.threadIdx.x\n"
FILLED = SHARED + "s[t] = t\ncuda.syncthreads()\n"
REAL_RACES = {
    "another_threads_fence": HAND_OVER.format("if i > 0: cuda.threadfence()"),
    "a_fence_before_the_write": "cuda.threadfence()\nv = x[998]\ni = cuda.grid(1)\nx[i] = i\n"
    "if cuda.atomic.add(x, 999, 1) >= 127:\n v = x[0]",
    "a_signal_that_nobody_looks_at": "i = cuda.grid(1)\nx[i] = i\ncuda.threadfence()\n"
    "cuda.atomic.add(x, 999, 1)\nv = x[i ^ 64]",
    "the_first_thread_resets_the_counter": "if cuda.atomic.add(x, 0, 1) < 1:\n x[0] = 0",
    "a_guard_before_a_plain_minimum": "i = cuda.grid(1)\nif x[i + 1] < x[0]:\n x[0] = x[i + 1]",
    "a_guard_before_a_plain_count": "if x[0] < 9:\n x[0] += 1",
    "a_guard_whose_value_is_used": "v = x[0]\nif v < 9:\n x[0] = v + 1",
    "zeroing_before_a_plain_count": "x[0] = 0\nx[0] += 1",
    "reading_a_flag_that_others_set": "i = cuda.grid(1)\nif i > 9:\n x[0] = 1\nx[i + 1] = x[0]",
    "a_new_value_after_the_same_one": "x[0] = 1\nif cuda.grid(1) == 127:\n x[0] = 2",
    "reading_the_maximum_too_soon": "i = cuda.grid(1)\ncuda.atomic.max(x, 999, x[i])\nv = x[999]",
    "a_read_before_atomic_add": "v = x[0]\ncuda.atomic.add(x, 0, 1)",
    "testing_a_neighbour": FILLED + "if s[t] < s[63 - t]:\n s[t] = 0",
    "a_count_in_the_last_warp": FILLED + "if t < 32:\n s[0] += 1",
    "two_branches_of_the_last_warp": FILLED + "if t == 0:\n s[5] = 1\nelif t == 1:\n v = s[5]",
    "a_last_warp_that_reads_another": SHARED + "s[t] = 1\nif t < 32:\n s[t] += s[t + 32]",
}


@pytest.mark.parametrize("body", REAL_RACES.values(), ids=REAL_RACES)
def test_a_real_race_is_still_an_error(body):
    with pytest.raises(RaceError):
        simt.run(kernel(body), 2, 64, (floats(1000),))
