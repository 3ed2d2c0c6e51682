"""Race detection between streams: vector clocks, on ranges of bytes. Times play no part.

The host issues every operation, so whatever it has waited for comes before all later ones. Clocks
and histories therefore hold only what the host does not yet know to be done.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from gpulab.schedule.intervals import IntervalMap, common_bytes
from gpulab.schedule.operations import HOST, Operation, Region

_SWEEP_SLACK = 256
_INDEX = attrgetter("index")


@dataclass(slots=True)
class LogPosition:
    """An operation's place in the happens-before order."""

    queue: int
    """Its queue. Any worker may take any job, so each `read` and `write` has a queue to itself."""
    index: int
    """Its index in the log."""
    clock: Mapping[int, int]
    """Its vector clock: for other queues, the last index that must finish before it starts."""


class Access(NamedTuple):
    """One operation's use of one region."""

    operation: Operation
    queue: int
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
    """A detector of races between queues. For each operation, call `place`, `check`, `commit`."""

    def __init__(self) -> None:
        self.tails: dict[int, LogPosition] = {}
        """The last operation of each queue that the host does not know to be idle."""
        self._known: dict[int, int] = {}
        self._histories: dict[int, _History] = {}
        self._unindexed: dict[Hashable, tuple[Operation, int, Region, bool]] = {}
        """The latest accesses, in order. They enter the histories only when those are searched."""
        self._until_sweep = _SWEEP_SLACK

    def is_known(self, queue: int, index: int) -> bool:
        """Whether the host has waited, directly or not, for this operation."""
        return index <= self._known.get(queue, index)

    def place(self, operation: Operation, after: Sequence[LogPosition]) -> LogPosition:
        """Where `operation` stands, given the positions of its `after`."""
        is_job = operation.kind in ("read", "write")
        queue = HOST - 1 - operation.index if is_job else operation.queue
        tail = self.tails.get(queue)
        clock = tail.clock if tail else {}
        return LogPosition(queue, operation.index, self._join(clock, after) if after else clock)

    def check(self, operation: Operation, position: LogPosition) -> Race | None:
        """A race between `operation` and an earlier one, if there is any."""
        other_queues = len(self.tails) - (position.queue in self.tails)
        if not other_queues or not (operation.reads or operation.writes):
            return None
        self._index()
        for writes, regions in ((False, operation.reads), (True, operation.writes)):
            for region in regions:
                if (history := self._histories.get(region.allocation)) is None:
                    continue
                rivals = history.writes.overlapping(region.start, region.stop)
                if writes:
                    rivals += history.reads.overlapping(region.start, region.stop)
                if rivals and (rival := self._latest_unordered(rivals, region, position)):
                    first, (start, stop) = rival
                    return Race(
                        first, Access(operation, position.queue, region, writes), start, stop
                    )
        return None

    def commit(self, operation: Operation, position: LogPosition) -> None:
        """Enter an operation that passed `check`."""
        if position.queue != HOST:
            self._known.setdefault(position.queue, position.index - 1)
            self.tails[position.queue] = position
            # An access replaces the same one from earlier in its queue, so loops take no room.
            queue, unindexed = position.queue, self._unindexed
            for writes, regions in ((False, operation.reads), (True, operation.writes)):
                for region in regions:
                    key = region.key, queue, writes
                    unindexed.pop(key, None)
                    unindexed[key] = operation, queue, region, writes
            if len(unindexed) > _SWEEP_SLACK:
                self._index()
        if operation.is_awaited:
            self._learn(position)

    def forget(self, allocation: int) -> None:
        """Drop the history of memory that has been freed."""
        self._index()
        self._histories.pop(allocation, None)

    def _join(self, clock: Mapping[int, int], after: Sequence[LogPosition]) -> Mapping[int, int]:
        joined = dict(clock)
        # Newest first: its clock often covers the other positions, which can then be passed over.
        for position in sorted(after, key=_INDEX, reverse=True) if len(after) > 1 else after:
            if joined.get(position.queue, -1) < position.index:
                for queue, index in position.clock.items():
                    if joined.get(queue, -1) < index:
                        joined[queue] = index
                joined[position.queue] = position.index
        known = self._known
        return {queue: at for queue, at in joined.items() if at > known.get(queue, at)}

    def _learn(self, position: LogPosition) -> None:
        for queue, index in (*position.clock.items(), (position.queue, position.index)):
            if self.is_known(queue, index):
                continue
            if index == self.tails[queue].index:
                del self.tails[queue], self._known[queue]
            else:
                self._known[queue] = index
        if not self.tails:
            self._histories.clear()
            self._unindexed.clear()

    def _latest_unordered(
        self, rivals: Sequence[tuple[object, Access]], region: Region, position: LogPosition
    ) -> tuple[Access, tuple[int, int]] | None:
        """The latest, because a wait for it is the likeliest to cure the others too."""
        latest = None
        for _, rival in rivals:
            queue, index = rival.queue, rival.operation.index
            if (
                queue == position.queue
                or index <= position.clock.get(queue, -1)
                or self.is_known(queue, index)
            ):
                continue
            if rival.region.atomic and region.atomic:
                continue
            shared = common_bytes(rival.region, region)
            if shared and (latest is None or index > latest[0].operation.index):
                latest = rival, shared
        return latest

    def _index(self) -> None:
        for access in self._unindexed.values():
            self._remember(Access(*access))
        self._unindexed.clear()

    def _remember(self, access: Access) -> None:
        region = access.region
        if region.start == region.stop:
            return
        if (history := self._histories.get(region.allocation)) is None:
            history = self._histories[region.allocation] = _History(IntervalMap(), IntervalMap())
        key = (*region.key[1:], access.queue)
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
                    if self.is_known(access.queue, access.operation.index):
                        del accesses[key]
                self._until_sweep += len(accesses)
            if not any(history):
                del self._histories[allocation]
