"""The orders in which a launch's threads can run.

A GPU gives every thread a turn, so one may wait in a loop for another. In lockstep, the thread that
it waits for may be held up behind that loop, or be in a batch that has not started. A launch that
stalls like this is undone, and run again under the next schedule.
"""

from typing import Literal, NamedTuple

from gpulab.simt.runtime import limits

_MOST_SERIAL_LANES = 8192


class Schedule(NamedTuple):
    blocks: Literal["batches", "one", "all"] = "batches"
    """How many run together."""
    in_order: bool = False
    """Whether the sample is the first blocks, and not some from all over the grid."""
    lane_order: Literal[0, 1, -1] = 0
    """Unless 0, code that may wait runs on one lane at a time, going up or down."""


class Stalled(Exception):
    """Every running lane waits in a loop for a value that none of them is changing."""


def fallback_schedules(threads: int, *, cooperative: bool) -> list[Schedule]:
    """What to try after a stall, in a launch of so many threads."""
    schedules: list[Schedule] = []
    if not cooperative:
        # A block that waits for the one before it, and a lock that every thread takes.
        schedules += Schedule("one", in_order=True), Schedule("one", in_order=True, lane_order=1)
    if threads <= limits.RESIDENT_THREADS:
        # A barrier across the grid, made of a counter.
        schedules.append(Schedule("all"))
    if threads <= _MOST_SERIAL_LANES:
        schedules += Schedule("all", lane_order=1), Schedule("all", lane_order=-1)
    return schedules
