"""Traces, dry runs, and loops too long to go through."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpulab.devices.virtual.adoption import Adopter
from gpulab.devices.virtual.core import Core
from gpulab.devices.virtual.log import Log
from gpulab.devices.virtual.prices import Prices
from gpulab.devices.virtual.recorder import Pace, Recorder
from gpulab.timeline import Timeline

REHEARSED_TURNS = 192


@contextmanager
def recording(core: Core, timeline: Timeline) -> Iterator[None]:
    """Fill `timeline` with the work of a block, even one that fails."""
    recorder = Recorder()
    with core.lock, core as log:
        log.listeners.append(recorder)
    try:
        yield
    finally:
        with core.lock, core:
            log.drain()
            log.listeners.remove(recorder)
        recorder.fill(timeline)


@contextmanager
def rehearsal(core: Core, adopter: Adopter | None) -> Iterator[None]:
    """Send this thread's work to a log of its own, for which no bytes move."""
    thread = core.thread
    try:
        thread.dry_log = Log(core.log.profile, core.describe)
        thread.adopter, thread.prices = adopter, Prices()
        yield
    finally:
        thread.dry_log = thread.adopter = thread.prices = None


def some_turns(core: Core, count: int) -> Iterator[int]:
    """The first turns of a loop. The clock then moves on by what the others would have taken."""
    if count <= REHEARSED_TURNS:
        yield from range(count)
        return
    log, pace = core.log, Pace(REHEARSED_TURNS)
    log.listeners.append(pace)
    try:
        for turn in range(REHEARSED_TURNS):
            pace.turn = turn
            yield turn
        with core.lock, core:
            log.drain()
    finally:
        log.listeners.remove(pace)
    left = count - REHEARSED_TURNS
    log.scheduler.skip(left * pace.seconds_a_turn())
    for listener in log.listeners:
        if isinstance(listener, Recorder):
            listener.extrapolated(round(pace.spans * left / REHEARSED_TURNS), log.scheduler.now)
