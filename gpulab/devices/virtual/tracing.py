"""Traces, dry runs, and loops too long to go through."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpulab.devices.virtual.adoption import Adopter
from gpulab.devices.virtual.core import Core
from gpulab.devices.virtual.log import Log
from gpulab.devices.virtual.prices import Prices
from gpulab.devices.virtual.recorder import Pace, Recorder
from gpulab.errors import GpuLabError
from gpulab.timeline import Timeline

SAMPLED_TURNS = 192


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


def some_turns(core: Core, turns: range) -> Iterator[int]:
    """The first turns of a loop. The clock then moves on by what the others would have taken."""
    if not turns[SAMPLED_TURNS:]:
        yield from turns
        return
    log, pace = core.log, Pace(SAMPLED_TURNS)
    log.listeners.append(pace)
    try:
        for pace.turn, turn in enumerate(turns[:SAMPLED_TURNS]):
            yield turn
        with core.lock, core:
            log.drain()
    finally:
        log.listeners.remove(pace)
    if not pace.spans:
        raise GpuLabError(
            "No copy or launch was issued during the turns of gpulab.extrapolate, so there is "
            "nothing to extrapolate from. Put it on the loop that issues the work, not in a list."
        )
    left = (turns[-1] - turns[0]) // turns.step + 1 - SAMPLED_TURNS
    log.scheduler.skip(left * pace.seconds_a_turn())
    for listener in log.listeners:
        if isinstance(listener, Recorder | Pace):
            listener.extrapolated(round(pace.spans * left / SAMPLED_TURNS), log.scheduler.now)
