"""A dry run samples a repeated launch once, and never takes one launch for another."""

import numpy as np
import pytest

import gpulab
from gpulab import KernelError, RaceError, cuda, simt

ITEMS = 1024


@cuda.jit
def spread(x, y, steps):
    i = cuda.grid(1)
    if i < x.size:
        for _ in range(int(steps + x[i])):
            x[i] += y[i]


def test_each_chunk_of_a_loop_is_not_sampled_again(virtual, monkeypatch):
    runs, run = [], simt.run
    monkeypatch.setattr(simt, "run", lambda *args, **more: runs.append(args) or run(*args, **more))
    with gpulab.trace(dry_run=True) as timeline:
        x, y = (cuda.device_array(20 * ITEMS - 1, "f4") for _ in range(2))
        for part, other in zip(x.split(ITEMS), y.split(ITEMS), strict=True):
            spread[4, 256](part, other, 1)
    assert len(timeline.spans) == 20
    assert [args[3][0].size for args in runs] == [ITEMS, ITEMS - 1]


def test_launches_that_differ_in_any_way_are_estimated_as_if_alone(virtual):
    zeros, threes = (cuda.to_device(np.full(ITEMS, value, "f4")) for value in (0, 3))
    halves = cuda.to_device(np.repeat(np.float32([0, 5]), ITEMS))

    def works(launches):
        with gpulab.trace(dry_run=True), virtual.record_operations() as operations:
            for shape, args in launches():
                spread[shape](*args)
        return [operation.work for operation in operations]

    def launches():
        a, b = (cuda.device_array(4 * ITEMS, "f4") for _ in range(2))
        x, y = a[:ITEMS], b[:ITEMS]
        others = x, a[8 : ITEMS + 8], b[1 : ITEMS + 1], b[: 2 * ITEMS : 2], b.view("f8")[:ITEMS]
        firsts = a[: ITEMS // 2], zeros, threes, halves[:ITEMS], halves[ITEMS:]
        return [
            ((4, 256), (x, y, 1)),
            ((8, 128), (x, y, 1)),
            ((2, 256), (x, y, 1)),
            *(((4, 256), (x, y, steps)) for steps in (2, np.float32(1))),
            *(((4, 256), (x, other, 1)) for other in others),
            *(((4, 256), (first, y, 1)) for first in firsts),
        ]

    together = works(launches)
    for number, work in enumerate(together):
        assert works(lambda number=number: [launches()[number]]) == [work], number
    assert len(set(together)) > 10


def test_a_repeated_launch_is_checked_on_its_own_bytes(virtual):
    with gpulab.trace(dry_run=True):
        x, y = cuda.device_array(2 * ITEMS, "f4"), cuda.device_array(ITEMS, "f4")
        spread[4, 256, cuda.stream()](x[:ITEMS], y, 1)
        spread[4, 256, cuda.stream()](x[ITEMS:], y, 1)
        with pytest.raises(RaceError, match="bytes 4,096 to 8,192"):
            x[ITEMS:].copy_to_device(y, stream=cuda.stream())


def test_a_repeated_launch_is_held_to_the_budget_of_its_own_time(virtual):
    with gpulab.trace(dry_run=True):
        x = cuda.device_array(ITEMS, "f4")
        spread[4, 256](x, x, 1)
        with gpulab.work_budget(10), pytest.raises(KernelError, match="work budget"):
            spread[4, 256](x, x, 1)
