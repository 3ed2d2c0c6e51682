"""Whether a log is legal: vector clocks over queues, on ranges of bytes. Times play no part.

The host issues every operation, so whatever it has waited for comes before all later ones. Clocks
and histories therefore hold only what the host does not yet know to be done.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from gpulab.schedule.intervals import IntervalMap, common_bytes
from gpulab.schedule.operations import HOST, Operation, Region

_SWEEP_SLACK = 256


class Mark(NamedTuple):
    """An operation's place in the order."""

    lane: int
    """Its queue. Any worker may take any job, so each `read` and `write` has a lane to itself."""
    position: int
    """Its index in the log."""
    seen: Mapping[int, int]
    """Its vector clock: for other lanes, the last index that must finish before it starts."""


class Access(NamedTuple):
    """One operation's use of one region."""

    operation: Operation
    lane: int
    region: Region
    writes: bool


@dataclass(frozen=True)
class Race:
    """Two unordered accesses, in the order of issue, and the first bytes that they share."""

    first: Access
    second: Access
    start: int
    stop: int


class _History(NamedTuple):
    """The accesses to one allocation that a later one could race with."""

    reads: IntervalMap[Access]
    writes: IntervalMap[Access]


class RaceChecker:
    """Takes operations as a program issues them. Call `place`, then `check`, then `commit`."""

    def __init__(self) -> None:
        self.tails: dict[int, Mark] = {}
        """The last operation of each lane that the host does not know to be idle."""
        self._known: dict[int, int] = {}
        self._histories: dict[int, _History] = {}
        self._until_sweep = _SWEEP_SLACK

    def is_known(self, lane: int, position: int) -> bool:
        """Whether the host has waited, directly or not, for this operation."""
        return position <= self._known.get(lane, position)

    def place(self, operation: Operation, after: Sequence[Mark]) -> Mark:
        """Where `operation` stands, given the marks of its `after`."""
        is_job = operation.kind in ("read", "write")
        lane = HOST - 1 - operation.index if is_job else operation.queue
        tail = self.tails.get(lane)
        seen = tail.seen if tail else {}
        return Mark(lane, operation.index, self._join(seen, after) if after else seen)

    def check(self, operation: Operation, mark: Mark) -> Race | None:
        """A race between `operation` and an earlier one, if there is any."""
        for writes, regions in ((False, operation.reads), (True, operation.writes)):
            for region in regions:
                if (history := self._histories.get(region.allocation)) is None:
                    continue
                rivals = history.writes.overlapping(region.start, region.stop)
                if writes:
                    rivals += history.reads.overlapping(region.start, region.stop)
                if rivals and (rival := self._latest_unordered(rivals, region, mark)):
                    first, (start, stop) = rival
                    return Race(first, Access(operation, mark.lane, region, writes), start, stop)
        return None

    def commit(self, operation: Operation, mark: Mark) -> None:
        """Enter an operation that passed `check`."""
        if mark.lane != HOST:
            self._known.setdefault(mark.lane, mark.position - 1)
            self.tails[mark.lane] = mark
            for region in operation.reads:
                self._remember(Access(operation, mark.lane, region, False))
            for region in operation.writes:
                self._remember(Access(operation, mark.lane, region, True))
        if operation.is_awaited:
            self._learn(mark)

    def forget(self, allocation: int) -> None:
        """Drop the history of memory that has been freed."""
        self._histories.pop(allocation, None)

    def _join(self, seen: Mapping[int, int], after: Sequence[Mark]) -> Mapping[int, int]:
        joined = dict(seen)
        # Newest first: its clock often covers the other marks, which can then be passed over.
        for mark in sorted(after, key=attrgetter("position"), reverse=True):
            if joined.get(mark.lane, -1) < mark.position:
                for lane, position in mark.seen.items():
                    if joined.get(lane, -1) < position:
                        joined[lane] = position
                joined[mark.lane] = mark.position
        known = self._known
        return {lane: at for lane, at in joined.items() if at > known.get(lane, at)}

    def _learn(self, mark: Mark) -> None:
        for lane, position in (*mark.seen.items(), (mark.lane, mark.position)):
            if self.is_known(lane, position):
                continue
            if position == self.tails[lane].position:
                del self.tails[lane], self._known[lane]
            else:
                self._known[lane] = position
        if not self.tails:
            self._histories.clear()

    def _latest_unordered(
        self, rivals: Sequence[tuple[object, Access]], region: Region, mark: Mark
    ) -> tuple[Access, tuple[int, int]] | None:
        """The latest, because a wait for it is the likeliest to cure the others too."""
        latest = None
        for _, rival in rivals:
            lane, index = rival.lane, rival.operation.index
            if lane == mark.lane or index <= mark.seen.get(lane, -1) or self.is_known(lane, index):
                continue
            if rival.region.atomic and region.atomic:
                continue
            shared = common_bytes(rival.region, region)
            if shared and (latest is None or index > latest[0].operation.index):
                latest = rival, shared
        return latest

    def _remember(self, access: Access) -> None:
        """An access replaces the same one from earlier in its lane, so loops take no room."""
        region = access.region
        if region.start == region.stop:
            return
        if (history := self._histories.get(region.allocation)) is None:
            history = self._histories[region.allocation] = _History(IntervalMap(), IntervalMap())
        pattern = 0 if region.runs is None else hash(region.runs.tobytes())
        key = (region.start, region.stop, access.lane, pattern, region.atomic)
        covers = access.writes and region.runs is None and not region.atomic
        if covers and key not in history.writes:
            # Whatever races with an access that this write covers races with this write too.
            for accesses in history:
                for old, _ in accesses.overlapping(region.start, region.stop):
                    if region.start <= old[0] and old[1] <= region.stop:
                        del accesses[old]
        (history.writes if access.writes else history.reads)[key] = access
        self._until_sweep -= 1
        if not self._until_sweep:
            self._sweep()

    def _sweep(self) -> None:
        """Drop what the host has waited for, seldom enough to cost a constant an access."""
        self._until_sweep = _SWEEP_SLACK
        for allocation, history in list(self._histories.items()):
            for accesses in history:
                for key, access in list(accesses.items()):
                    if self.is_known(access.lane, access.operation.index):
                        del accesses[key]
                self._until_sweep += len(accesses)
            if not any(history):
                del self._histories[allocation]
