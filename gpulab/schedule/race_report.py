"""A race in words: both operations, their lines, the bytes, and the wait that cures it."""

from collections.abc import Callable
from typing import Any

from gpulab.errors import RaceError
from gpulab.schedule.operations import HOST, Operation
from gpulab.schedule.races import Access, Race

_NOUNS = {
    "h2d": "upload",
    "d2h": "download",
    "d2d": "copy",
    "kernel": "kernel",
    "read": "file read",
    "write": "file write",
    "host": "host",
}
_JOBS = ("read", "write")


class StreamRaceError(RaceError):
    """A race between streams, or between a stream and the host."""

    first: Operation
    second: Operation
    """Issued later, with nothing to make it wait for `first`."""
    timeline: Any = None
    """The predicted timeline up to `second`: that of the open trace, or else of recent work."""
    spans: tuple[Any, ...] = ()
    """The spans of `first` and `second` in it. `first` is left out if it is too far back."""


def race_error(race: Race, memory: str, stream_name: Callable[[int], str]) -> StreamRaceError:
    """The error for `race`. `memory` describes the allocation, and `stream_name` a queue."""
    first, second = race.first.operation, race.second.operation
    error = StreamRaceError(
        f"{_headline(race)}\n"
        f"  First, {_describe(race.first, stream_name)}\n"
        f"  Then, {_describe(race.second, stream_name)}\n"
        f"  Both use bytes {race.start:,} to {race.stop:,} of {memory}\n"
        f"{_cure(first, second)}"
    )
    error.first, error.second = first, second
    return error


def _headline(race: Race) -> str:
    first, second = (_NOUNS[access.operation.kind] for access in (race.first, race.second))
    if first == second:
        first = f"earlier {first}"
    does = "overwrites" if race.second.writes else "reads"
    doing = "writing" if race.first.writes else "reading"
    return f"The {second} {does} memory that the {first} may still be {doing}."


def _describe(access: Access, stream_name: Callable[[int], str]) -> str:
    operation = access.operation
    who = f"the {_NOUNS[operation.kind]} {operation.name}".rstrip()
    if operation.queue != HOST and operation.kind not in _JOBS:
        who += f" in {stream_name(operation.queue)}"
    where = f"at {operation.line}" if operation.line else "at some line in between"
    return f"{who} {'writes' if access.writes else 'reads'}, {where}"


def _cure(first: Operation, second: Operation) -> str:
    noun = _NOUNS[first.kind]
    if first.kind in _JOBS:
        return f"Wait for the {noun}'s task first."
    if second.kind in _JOBS:
        return f"Record an event after the {noun}, and submit the job with that event in `after`."
    if second.queue == HOST:
        return (
            f"Make the host wait first: call stream.synchronize() on the {noun}'s stream, or "
            f"event.record(stream) after the {noun} and event.synchronize() before this use."
        )
    return (
        "Put both in one stream, or make the second wait: call event.record(first_stream) after "
        "the first, and event.wait(second_stream) before the second."
    )
