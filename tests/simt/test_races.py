"""Races between the threads of one launch are found, and legal orderings are not taken for them."""

import itertools

import numpy as np
import pytest

from gpulab import RaceError, simt
from tests.simt.snippets import floats, kernel

TILE = "s = cuda.shared.array(64, float32)\nt = cuda.threadIdx.x\n"


def launch(body, grid=1, block=64, size=4096):
    x = floats(size)
    simt.run(kernel(body), grid, block, (x,))
    return x


def test_a_missing_barrier_names_both_threads_both_lines_and_the_cure():
    with pytest.raises(RaceError) as caught:
        launch(TILE + "s[t] = x[t]\nx[t] = s[63 - t]")
    assert str(caught.value).splitlines() == [
        "In k, two threads touch s[63] in shared memory, and nothing orders them.",
        f"  thread 63 of block 0 writes it at {_place(caught)}, line 4: s[t] = x[t]",
        f"  thread 0 of block 0 reads it at {_place(caught)}, line 5: x[t] = s[63 - t]",
        "Call cuda.syncthreads() between the two, where every thread of the block reaches it.",
    ]


def _place(caught):
    return str(caught.value).split(" at ")[1].split(",")[0]


RACES = {
    "one_place": ("x[0] = cuda.threadIdx.x", 1, "combine their values with cuda.atomic"),
    "plain_sum": ("x[0] += 1", 1, "cuda.atomic.add"),
    "shift_in_place": ("i = cuda.grid(1)\nx[i] = x[i + 1]", 1, "read into a variable"),
    "between_blocks": ("x[cuda.threadIdx.x] = cuda.grid(1)", 2, "different blocks"),
    "barrier_between_blocks": (
        "i = cuda.grid(1)\nx[i] = 1\ncuda.syncthreads()\nv = x[127 - i]",
        2,
        "second launch",
    ),
    "second_barrier_of_a_loop": (
        TILE + "for _ in range(2):\n s[t] = x[t]\n cuda.syncthreads()\n x[t] = s[63 - t]",
        1,
        r"reads it at .*line 7.*\n.*writes it at .*line 5",
    ),
    "first_barrier_of_a_later_turn": (
        TILE + "for k in range(4):\n s[t] = k\n if k < 3:\n  cuda.syncthreads()\n"
        " v = s[63 - t]\n cuda.syncthreads()",
        1,
        r"writes it at .*line 5.*\n.*reads it at .*line 8",
    ),
    "one_warp_without_syncwarp": (TILE + "s[t] = 1\nx[t] = s[t ^ 1]", 1, "syncthreads"),
    "syncwarp_between_warps": (TILE + "s[t] = 1\ncuda.syncwarp()\nx[t] = s[t ^ 32]", 1, "s.32."),
    "atomics_before_the_zeroing_is_done": (
        TILE + "s[t] = 0\ncuda.atomic.add(s, 0, 1)",
        1,
        "updates it",
    ),
    "read_before_the_atomics_are_done": (
        TILE + "s[t] = 0\ncuda.syncthreads()\ncuda.atomic.add(s, 0, 1)\nx[t] = s[t]",
        1,
        "updates it",
    ),
    "an_atomic_is_no_fence": (
        "i = cuda.grid(1)\nx[i] = 1\ncuda.atomic.add(x, 999, 1)\nv = x[i ^ 64]",
        2,
        "different blocks",
    ),
    "a_byte_of_a_word": ("x[cuda.grid(1)] = 1\nv = x.view(np.uint8)[7]", 1, "thread 1 of"),
}


@pytest.mark.parametrize(("body", "grid", "message"), RACES.values(), ids=RACES)
def test_race(body, grid, message):
    with pytest.raises(RaceError, match=message):
        launch(body, grid)


@pytest.mark.parametrize("early", ["v = x[0]", "x[0] = 1", "cuda.atomic.add(x, 0, 1)"])
def test_a_race_between_blocks_that_run_far_apart(early):
    body = f"i = cuda.grid(1)\nif i == 300:\n {early}\nif i == 200_000:\n x[0] = 2"
    with pytest.raises(RaceError, match=r"thread 44 of block 1 .*\n.*thread 64 of block 781"):
        launch(body, 1000, 256)


def test_a_race_is_found_after_more_accesses_than_32_bit_stamps_can_number():
    body = """
        i = cuda.grid(1)
        if i == 0:
            x[1] = 1
            for _ in range(66_000):
                v = x[0]
        if i == 1:
            x[1] = 2
    """
    with simt.work_budget(10**9), pytest.raises(RaceError, match="thread 0 of block 0 writes"):
        launch(body, 256, 256)


def test_arguments_that_overlap_race_and_interleaved_ones_do_not():
    copy, x = kernel("i = cuda.grid(1)\nb[i] = a[i]", "a, b"), floats(128)
    with pytest.raises(RaceError):
        simt.run(copy, 1, 64, (x[1:], x))
    simt.run(copy, 1, 64, (x[::2], x[1::2]))
    simt.run(copy, 1, 64, (x, x))
    np.testing.assert_array_equal(x[::2], x[1::2])


def test_threads_may_write_different_fields_of_one_record():
    x = np.zeros(1, np.dtype([("a", "u1"), ("b", "f8")], align=True))
    simt.run(kernel("if cuda.grid(1):\n x[0].a = 1\nelse:\n x[0].b = 2"), 1, 2, (x,))
    assert x[0].item() == (1, 2)


def test_reading_shared_memory_that_was_never_written():
    body = TILE + "if cuda.grid(1) < 100:\n s[t] = 1\ncuda.syncthreads()\nx[cuda.grid(1)] = s[t]"
    with pytest.raises(
        simt.UninitializedReadError, match=r"(?s)thread 36 of block 1 reads s\[36\].*line 7"
    ):
        launch(body, 2)


@pytest.mark.parametrize(
    "body",
    [
        "if cuda.threadIdx.x < 40:\n cuda.syncthreads()",
        "if cuda.threadIdx.x < 40:\n cuda.syncthreads()\nelse:\n cuda.syncthreads()",
        "for _ in range(cuda.threadIdx.x, 104, 64):\n cuda.syncthreads()",
    ],
)
def test_a_barrier_that_only_some_threads_reach(body):
    message = (
        "(?s)thread 0 of block 0 waits at a barrier that thread 40 of block 0 does not.*line 3"
    )
    with pytest.raises(simt.BarrierError, match=message):
        launch(body, 2)


def test_whole_blocks_may_skip_a_barrier_but_are_not_ordered_by_it():
    body = TILE + "s[t] = 1\nif cuda.blockIdx.x != 2:\n cuda.syncthreads()\nv = s[63 - t]"
    launch(body, 2)
    with pytest.raises(RaceError, match="of block 2"):
        launch(body, 3)


STEPS = [
    "v = x[c]",
    "x[c] = 1000 * n + cuda.grid(1) + 10",
    "cuda.atomic.add(x, c, 1)",
    "cuda.syncthreads()",
    "cuda.syncwarp()",
]
LOAD, STORE, ATOMIC, BARRIER, WARP_BARRIER = range(5)
BLOCKS, THREADS = 2, 40


def has_race(steps, cells):
    """By the definition: try every pair of accesses."""
    accesses = [(n, i, cells[n, i]) for n, i in np.argwhere(cells >= 0) if steps[n] < BARRIER]
    for (m, i, here), (n, j, there) in itertools.combinations(accesses, 2):
        if i == j or here != there or steps[m] == steps[n] != STORE:
            continue
        same_block = i // THREADS == j // THREADS
        same_warp = same_block and i % THREADS // 32 == j % THREADS // 32
        between = steps[m:n]
        if not (same_block and BARRIER in between) and not (same_warp and WARP_BARRIER in between):
            return True
    return False


def test_races_agree_with_trying_every_pair_of_accesses():
    random = np.random.default_rng(7)
    branches = "".join(
        f"    {'el' * bool(kind)}if steps[n] == {kind}{' and c >= 0' * (kind < BARRIER)}:\n"
        f"        {text}\n"
        for kind, text in enumerate(STEPS)
    )
    body = f"for n in range(len(steps)):\n    c = cells[n, cuda.grid(1)]\n{branches}"
    made, verdicts = kernel(body, "x, steps, cells"), []
    for _ in range(500):
        steps = random.choice(5, 7, p=[0.35, 0.15, 0.1, 0.2, 0.2])
        cells = np.full((len(steps), BLOCKS * THREADS), -1)
        cast = random.choice([0, 1, 2, 33, 34, 41], random.integers(2, 5), replace=False)
        for n, step in enumerate(steps):
            actors = random.choice(cast, 1 if step == STORE else random.integers(1, 4))
            cells[n, actors] = random.integers(0, 2, len(actors))
        try:
            simt.run(made, BLOCKS, THREADS, (floats(2), steps, cells))
            verdicts.append(False)
        except RaceError:
            verdicts.append(True)
        assert verdicts[-1] == has_race(list(steps), cells), (steps, np.argwhere(cells >= 0))
    assert 100 < sum(verdicts) < 400
