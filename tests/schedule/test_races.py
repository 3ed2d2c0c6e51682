import random
from dataclasses import replace

import numpy as np
import pytest

from gpulab.schedule import races
from gpulab.schedule.operations import HOST, Operation, Region
from gpulab.schedule.races import RaceChecker


def first_race(log):
    checker, marks = RaceChecker(), []
    for operation in log:
        marks.append(checker.place(operation, [marks[index] for index in operation.after]))
        if race := checker.check(operation, marks[-1]):
            return race
        checker.commit(operation, marks[-1])
    return None


def random_region(rng):
    allocation, start = rng.randrange(2), rng.randrange(6)
    if rng.random() < 0.3:
        runs = np.array([[start + 2 * k, start + 2 * k + 1] for k in range(rng.randint(2, 3))])
        return Region(allocation, start, int(runs[-1, 1]), runs)
    return Region(allocation, start, start + rng.randint(1, 5))


def random_operation(rng, index):
    kind = rng.choice(["kernel", "kernel", "h2d", "d2h", "wait", "sync", "host", "read"])
    queue = {"sync": HOST, "host": HOST, "read": 9}.get(kind, rng.randrange(3))
    after = tuple(rng.sample(range(index), min(index, rng.choice([0, 1, 1, 2]))))
    reads, writes = (
        tuple(random_region(rng) for _ in range(rng.randint(0, kind not in ("wait", "sync"))))
        for _ in "rw"
    )
    if kind == "kernel":
        writes = tuple(replace(region, atomic=rng.random() < 0.6) for region in writes)
    pageable = kind in ("h2d", "d2h") and rng.random() < 0.3
    return Operation(index, kind, queue, after, reads, writes, pageable=pageable)


def orders_seen(log):
    """Every (a, b) such that some execution runs a before b, found by trying every step."""

    def must_follow(later, earlier):
        in_one_queue = earlier.queue == later.queue and later.kind != "read"
        blocks_host = earlier.queue == HOST or (earlier.pageable and earlier.kind == "d2h")
        return in_one_queue or blocks_host or earlier.index in later.after

    needs = [{a.index for a in log[: b.index] if must_follow(b, a)} for b in log]
    pairs, states = set(), {frozenset()}
    for _ in log:
        steps = [
            (done, b)
            for done in states
            for b in range(len(log))
            if b not in done and needs[b] <= done
        ]
        pairs |= {(a, b) for done, b in steps for a in done}
        states = {done | {b} for done, b in steps}
    return pairs


def cells(regions):
    return {
        (region.allocation, byte)
        for region in regions
        for run in ([(region.start, region.stop)] if region.runs is None else region.runs)
        for byte in range(*run)
    }


def conflict(a, b):
    def one_way(writer, other):
        plain = [region for region in other.reads + other.writes if not region.atomic]
        return cells(writer.writes) & cells(plain)

    return one_way(a, b) | one_way(b, a)


@pytest.mark.parametrize("seed", range(4))
def test_the_checker_agrees_with_trying_every_ordering(seed, monkeypatch):
    monkeypatch.setattr(races, "_SWEEP_SLACK", 2)
    rng, verdicts = random.Random(seed), []
    for _ in range(60):
        log = []
        # A racing operation is dropped and the log grows on, so that long legal logs are tried.
        while len(log) < 11:
            new = random_operation(rng, len(log))
            seen = orders_seen([*log, new])
            rivals = [old for old in log if (new.index, old.index) in seen and conflict(old, new)]
            race = first_race([*log, new])
            verdicts.append(bool(rivals))
            assert (race is not None) == bool(rivals), [*log, new]
            if race:
                assert race.second.operation is new
                assert race.first.operation.index in [rival.index for rival in rivals]
                named = Region(race.first.region.allocation, race.start, race.stop)
                assert cells([named]) <= conflict(race.first.operation, new)
            else:
                log.append(new)
    assert 0.05 < np.mean(verdicts) < 0.5


def test_a_race_is_with_the_latest_rival_and_names_the_shared_bytes():
    race = first_race(
        [
            Operation(0, "h2d", 1, writes=(Region(0, 0, 100),)),
            Operation(1, "kernel", 1, reads=(Region(0, 0, 100),)),
            Operation(2, "h2d", 2, writes=(Region(0, 60, 200),)),
        ]
    )
    assert (race.first.operation.index, race.start, race.stop) == (1, 60, 100)
