"""What listens to an `OperationLog`: traces, race reports, and the timing of a loop's turns."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import accumulate

from gpulab.schedule.costs import is_staged
from gpulab.schedule.operations import Operation
from gpulab.schedule.temporaries import temporaries
from gpulab.schedule.timing import Timed
from gpulab.timeline import MAX_SPANS, Span, Timeline, Wait
from gpulab.timeline.ranges import HostRange, range_spans

DEFAULT_QUEUE = 0
SPAN_KINDS = frozenset({"h2d", "d2h", "d2d", "kernel", "read", "write", "host"})

_RECENT_SPANS = 256


@dataclass(slots=True)
class SpanLabel:
    """What a span says of an operation, beyond what the schedule needs."""

    queue: int
    """Its stream, or that of its chunk."""
    chunk: int | None = None
    worker: int | None = None


class Listener:
    """Is told of each copy, kernel and host job of an `OperationLog`."""

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        """`always` marks the operation that a race report needs, however long the trace is."""

    def finished(self, timed: Timed) -> None:
        """An operation's predicted times have become final."""

    def extrapolated(self, spans: int, end: float) -> None:
        """The clock has moved on to `end`, over so many operations that were never issued."""

    def range_ended(self, ended: HostRange) -> None:
        """The program has closed an NVTX range."""


class TraceRecorder(Listener):
    """Collects the operations of one `trace` block."""

    def __init__(self) -> None:
        self._streams = {DEFAULT_QUEUE: 0}
        self._room, self._omitted = MAX_SPANS, 0
        self._first: int | None = None
        self._labels: dict[int, SpanLabel] = {}
        self._timed: dict[int, Timed] = {}
        self._waits: list[Timed] = []
        self._ranges: list[HostRange] = []
        self._start, self._end = float("inf"), 0.0

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        if self._first is None:
            self._first = operation.index
        if self._room >= operation.threads or always:
            self._room -= operation.threads
            self._labels[operation.index] = label
            self._streams.setdefault(label.queue, len(self._streams))
        else:
            self._room = 0
            self._omitted += operation.threads

    def finished(self, timed: Timed) -> None:
        operation = timed.operation
        if self._first is None or operation.index < self._first:
            return
        if operation.kind in SPAN_KINDS:
            self._start, self._end = min(self._start, timed.start), max(self._end, timed.end)
            if operation.index in self._labels:
                self._timed[operation.index] = timed
                if operation.kind == "d2h" and operation.name:
                    self._waits.append(replace(timed, start=timed.issued))
        elif operation.kind == "sync" and self._room > 0 and len(self._waits) < MAX_SPANS:
            self._waits.append(timed)

    def extrapolated(self, spans: int, end: float) -> None:
        """Count work that was never issued, and close the window so that it has no gap."""
        self._room = 0
        self._omitted += spans
        self._end = max(self._end, end)

    def range_ended(self, ended: HostRange) -> None:
        if len(self._ranges) < MAX_SPANS:
            self._ranges.append(ended)

    def holds(self, index: int) -> bool:
        return index in self._labels

    def name(self, queue: int) -> str:
        """What the timeline calls a stream."""
        number = self._streams.setdefault(queue, len(self._streams))
        return f"stream {number}" if number else "the default stream"

    def fill(self, timeline: Timeline) -> dict[int, Span]:
        """Complete `timeline`, and give its spans by the index of their operations."""
        done = {index: self._timed[index] for index in self._labels if index in self._timed}
        steps = temporaries(timed.operation for timed in done.values())
        spans = {
            index: self._span(timed, self._labels[index], index in steps)
            for index, timed in done.items()
        }
        timeline.spans = [
            piece
            for index, span in spans.items()
            for piece in _pieces(span, self._timed[index].operation.threads)
        ]
        timeline.omitted_spans = self._omitted
        timeline.seconds = max(0.0, self._end - self._start)
        for timed in self._waits:
            start, end = max(timed.start, self._start), min(timed.end, self._end)
            if start < end:
                line, cause = timed.operation.line, timed.operation.name
                timeline.waits.append(Wait(start - self._start, end - self._start, line, cause))
        if self._ranges:
            issued = [(_in_call(timed), spans[index]) for index, timed in done.items()]
            timeline.ranges = range_spans(self._ranges, issued, self._start, self._end)
        return spans

    def _span(self, timed: Timed, label: SpanLabel, temporary: bool) -> Span:
        operation, library = timed.operation, timed.operation.library
        work = None if library else timed.operation.work  # A library's launch shape is not known.
        return Span(
            operation.kind,
            self._streams[label.queue],
            timed.start - self._start,
            timed.end - self._start,
            operation.nbytes,
            operation.name,
            label.chunk,
            operation.line,
            operation.pageable,
            work.blocks if work else None,
            work.block_threads if work else None,
            label.worker,
            work if work and (operation.numba or work.issued_ops) else None,  # counted as it ran
            library.kind if library else "",
            temporary,
            library.caveat if library else "",
        )


def _in_call(timed: Timed) -> float:
    """A moment inside the call. A staged copy is issued at its start, and all else at its end."""
    return timed.issued + (1e-9 if is_staged(timed.operation) else -1e-9)


def _pieces(span: Span, threads: int) -> list[Span]:
    """A span for each of the threads that share a read."""
    if threads == 1:
        return [span]
    size, extra = divmod(span.nbytes, threads)
    return [
        replace(span, nbytes=size + (number < extra), worker=(span.worker or 0) + number)
        for number in range(threads)
    ]


class RecentOperations(Listener):
    """The latest operations, so that a race can be drawn even where no trace was open."""

    def __init__(self) -> None:
        self._issued: deque[tuple[Operation, SpanLabel]] = deque(maxlen=_RECENT_SPANS)
        # Records and waits finish too, and operations finish out of order.
        self._timed: deque[Timed] = deque(maxlen=8 * _RECENT_SPANS)

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        self._issued.append((operation, label))

    def finished(self, timed: Timed) -> None:
        self._timed.append(timed)

    def clear(self) -> None:
        self._issued.clear()
        self._timed.clear()

    def replay(self) -> TraceRecorder:
        recorder = TraceRecorder()
        for operation, label in self._issued:
            recorder.issued(operation, label)
        for timed in self._timed:
            recorder.finished(timed)
        return recorder


class IssuedOperations(Listener):
    """Lists the operations as they are issued."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        self.operations.append(operation)


class TurnTimer(Listener):
    """Finds the steady time of one turn of a loop, from the turns that a dry run goes through."""

    def __init__(self, turns: int) -> None:
        self.turn = 0
        self.spans = 0
        self._turn_of: dict[int, int] = {}
        self._ends = [0.0] * turns

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        self._turn_of[operation.index] = self.turn
        self.spans += operation.threads

    def finished(self, timed: Timed) -> None:
        if (turn := self._turn_of.pop(timed.operation.index, None)) is not None:
            self._ends[turn] = timed.end

    def extrapolated(self, spans: int, end: float) -> None:
        """Count the rest of an inner loop as part of this turn."""
        self.spans += spans
        self._ends[self.turn] = end

    def seconds_a_turn(self) -> float:
        """Compares two stretches, leaving out the pipeline's filling and its draining."""
        ends = list(accumulate(self._ends, max))
        half = len(ends) // 2
        early = range(len(ends) // 6, len(ends) * 5 // 12)
        return sum(ends[turn + half] - ends[turn] for turn in early) / (len(early) * half)
