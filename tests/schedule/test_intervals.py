import random

import numpy as np

from gpulab.schedule.intervals import IntervalMap, array_region, common_bytes


def random_view(rng, memory):
    """A view of `memory`, whose items are their own offsets, and the bytes that it covers."""
    view = memory.reshape(4, 5, 6).transpose(rng.sample(range(3), 3))
    cuts = [slice(rng.choice([None, 1, 3]), None, rng.choice([1, 1, 2, 3, -1, -2])) for _ in "xyz"]
    view = view[tuple(cuts)]
    covered = {int(offset) + byte for offset in view.ravel() for byte in (0, 1)}
    return array_region(0, int(view.flat[0]), view), covered


def test_strided_regions_hold_exactly_their_bytes_and_meet_only_where_they_share_one():
    rng, memory = random.Random(0), np.arange(0, 240, 2, dtype="i2")
    met = 0
    for _ in range(500):
        (a, in_a), (b, in_b) = random_view(rng, memory), random_view(rng, memory)
        runs = [(a.start, a.stop)] if a.runs is None else a.runs
        assert {byte for run in runs for byte in range(*run)} == in_a
        if shared := common_bytes(a, b):
            met += 1
            assert shared[0] == min(in_a & in_b)
            assert set(range(*shared)) <= in_a & in_b
        else:
            assert not in_a & in_b
    assert 100 < met < 400


def test_an_interval_map_finds_what_a_full_scan_finds():
    rng, intervals, keys = random.Random(1), IntervalMap(), set()
    for _ in range(2000):
        start = rng.randrange(1000)
        stop = start + rng.choice([1, 2, 7, 8, 9, 64, 500])
        expected = {key for key in keys if key[0] < stop and start < key[1]}
        assert {key for key, _ in intervals.overlapping(start, stop)} == expected
        if expected and rng.random() < 0.6:
            del intervals[min(expected)]
            keys.remove(min(expected))
        else:
            intervals[start, stop] = None
            keys.add((start, stop))
    assert len(intervals) == len(keys)
