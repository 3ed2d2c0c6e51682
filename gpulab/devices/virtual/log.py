"""Each operation's way through the race checker, the scheduler and the open traces."""

import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from gpulab.devices.virtual.handles import Stamp, VirtualEvent, VirtualStream
from gpulab.devices.virtual.in_flight import InFlight
from gpulab.devices.virtual.recorder import (
    DEFAULT_QUEUE,
    SPAN_KINDS,
    IssuedOperations,
    Label,
    Pace,
    Recent,
    Recorder,
)
from gpulab.errors import GpuLabError
from gpulab.lines import calling_line
from gpulab.profiles import Profile
from gpulab.schedule.operations import HOST, Operation
from gpulab.schedule.race_report import StreamRaceError, race_error
from gpulab.schedule.races import Mark, Race, RaceChecker
from gpulab.schedule.timing import Scheduler
from gpulab.timeline import Timeline

_POLL_SECONDS = 2e-6
_POLL_GROWTH = 1 / 64

# No two logs share an index, so a mark from another log passes for one that is long done.
_indices = itertools.count()


class Log:
    """One device's work, or one dry run's. The caller holds the device's lock."""

    def __init__(self, profile: Profile, describe: Callable[[int], str]) -> None:
        self.profile = profile
        self.checker = RaceChecker()
        self.scheduler = Scheduler(profile)
        self.in_flight = InFlight()
        self.postponed: Race | None = None
        """Found where no error could be raised. The next operation raises it."""
        self._recent = Recent()
        self.listeners: list[Recent | Recorder | Pace | IssuedOperations] = [self._recent]
        self._describe = describe
        self._clock = object()
        self._stamps: dict[int, Stamp] = {}
        self._blocking: set[int] = set()
        """The blocking streams that have had work since the default stream last did."""
        self._polling_since: float | None = None
        self._last_uncaught = _uncaught()

    def in_stream(
        self,
        kind: str,
        stream: VirtualStream,
        after: Sequence[Mark] = (),
        chunk: int | None = None,
        **fields: Any,
    ) -> tuple[Operation, Mark]:
        """Issue an operation in `stream`, taking turns with the default stream where it must."""
        if stream.blocking:
            after = [*after, *self.ahead_of(stream)]
        issued = self.issue(kind, stream.queue, after, Label(stream.queue, chunk), **fields)
        if stream.queue == DEFAULT_QUEUE:
            self._blocking.clear()
        elif stream.blocking:
            self._blocking.add(stream.queue)
        return issued

    def ahead_of(self, stream: VirtualStream) -> list[Mark]:
        """The work in other streams that the next operation in `stream` must wait for."""
        if not stream.blocking:
            return []
        queues = self._blocking if stream.queue == DEFAULT_QUEUE else (DEFAULT_QUEUE,)
        return [tail for queue in queues if (tail := self.checker.tails.get(queue))]

    def issue(
        self, kind: str, queue: int, after: Sequence[Mark], label: Label | None, **fields: Any
    ) -> tuple[Operation, Mark]:
        """Check, enter and schedule one operation. Raises `RaceError`."""
        if self.postponed:
            raise self.failure(self.postponed)
        after = after and self.pending(after)
        edges = tuple([mark.position for mark in after]) if after else ()
        operation = Operation(next(_indices), kind, queue, edges, line=calling_line(), **fields)
        mark = self.checker.place(operation, after)
        if race := self.checker.check(operation, mark):
            raise self.failure(race, label)
        self.checker.commit(operation, mark)
        if operation.is_awaited:
            self.in_flight.finish((mark.lane, *mark.seen), self.checker)
        self._schedule(operation, label)
        if not self.checker.tails:
            self._recent.clear()
        if len(self._blocking) > 2 * len(self.checker.tails):
            self._blocking &= self.checker.tails.keys()
        return operation, mark

    def pending(self, marks: Sequence[Mark]) -> list[Mark]:
        """Those of `marks` that the host does not know to be done."""
        return [mark for mark in marks if not self.checker.is_known(mark.lane, mark.position)]

    def stamp(self, mark: Mark) -> Stamp:
        """Holds the time at which the operation just issued ends."""
        stamp = self._stamps[mark.position] = Stamp(self._clock)
        return stamp

    def between(self, start: VirtualEvent, end: VirtualEvent) -> float:
        """Seconds from one event to another."""
        if self.pending([event.mark for event in (start, end) if event.mark]):
            raise GpuLabError(
                "An event may not have been reached yet. Synchronize it, then ask again."
            )
        if not (start.stamp and end.stamp):
            raise GpuLabError("These events hold no time. Make both with timing, and record both.")
        if start.stamp.clock is not end.stamp.clock:
            raise GpuLabError("Only one of these events is from this dry run. Record both in it.")
        self.collect()
        return end.stamp.seconds - start.stamp.seconds

    def synchronize(self, marks: Sequence[Mark]) -> None:
        self.issue("sync", HOST, marks, None)

    def poll(self, marks: Sequence[Mark]) -> bool:
        """Whether `marks` are done by the host's clock, which asking moves on."""
        if all(self.scheduler.is_done(mark.position) for mark in marks):
            self.synchronize(marks)
            return True
        now = self.scheduler.now
        if self._polling_since is None:
            self._polling_since = now
        # Longer and longer steps, so that a loop which polls for a predicted minute ends at once.
        self.scheduler.skip(max(_POLL_SECONDS, (now - self._polling_since) * _POLL_GROWTH))
        return False

    def collect(self) -> None:
        """Hand out the times that have become final."""
        for timed in self.scheduler.finished():
            if self._stamps and (stamp := self._stamps.pop(timed.operation.index, None)):
                stamp.seconds = timed.end
            for listener in self.listeners:
                listener.finished(timed)

    def drain(self) -> None:
        """Move the clock to the end of all work. The program learns nothing from this."""
        self.scheduler.drain()
        self.collect()

    def failure(self, race: Race, label: Label | None = None) -> StreamRaceError:
        """The error for `race`, whose second operation is scheduled so that a trace shows it."""
        second = replace(race.second.operation, index=next(_indices))
        self._schedule(second, label or Label(_stream_of(race.first.operation)), always=True)
        race = replace(race, second=race.second._replace(operation=second))
        self.drain()
        first = race.first.operation
        recorder = self._recorder_for(first.index)
        timeline = Timeline("predicted", self.profile.name, self.profile)
        spans = recorder.fill(timeline)
        error = race_error(race, self._describe(race.first.region.allocation), recorder.name)
        error.timeline = timeline
        error.spans = tuple(spans[index] for index in (first.index, second.index) if index in spans)
        self.recover()
        return error

    def recover(self, *, interrupted: bool = False) -> None:
        """Count all work as done, so that later code is not blamed for what failed code left."""
        self.in_flight.deliver_all()
        self.checker, self.in_flight, self.postponed = RaceChecker(), InFlight(), None
        self._blocking.clear()
        self._recent.clear()
        if interrupted:
            # An interrupt may have left the schedule halfway through a step.
            self.collect()
            now, self.scheduler = self.scheduler.now, Scheduler(self.profile)
            self.scheduler.skip(now)
            for stamp in self._stamps.values():
                stamp.seconds = now
            self._stamps.clear()
        self.drain()

    def recover_from_failed_cell(self) -> None:
        """A cell that ended in an error never reached the waits for what it had started."""
        if (uncaught := _uncaught()) not in (None, self._last_uncaught):
            self._last_uncaught = uncaught
            self.recover()

    def _schedule(self, operation: Operation, label: Label | None, *, always: bool = False) -> None:
        if label and operation.kind in SPAN_KINDS:
            self._polling_since = None
            for listener in self.listeners:
                listener.issued(operation, label, always=always)
        self.collect()
        self.scheduler.add(operation)

    def _recorder_for(self, index: int) -> Recorder:
        """The innermost trace if it holds this operation, or else the recent past."""
        for listener in reversed(self.listeners):
            if isinstance(listener, Recorder) and listener.holds(index):
                return listener
        return self._recent.replay()


def _stream_of(operation: Operation) -> int:
    on_host = operation.queue == HOST or operation.kind in ("read", "write")
    return DEFAULT_QUEUE if on_host else operation.queue


def _uncaught() -> int | None:
    """Tells apart the exceptions that reach Jupyter's, or Python's, prompt."""
    error = sys.__dict__.get("last_value")
    return None if error is None else id(error)
