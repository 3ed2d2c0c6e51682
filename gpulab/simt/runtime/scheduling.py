"""The orders in which a launch's threads can run.

A GPU gives every thread a turn, so one may wait in a loop for another. In lockstep, the thread that
it waits for may be held up behind that loop, or be in a batch that has not started. A launch that
stalls like this is undone, and run again under the next schedule.
"""

from typing import Literal, NamedTuple

import numpy as np

from gpulab.simt.runtime import limits

SAMPLE_THREADS = 4096
_GOLDEN = (5**0.5 - 1) / 2
_MOST_SERIAL_LANES = 8192


class Schedule(NamedTuple):
    """Which blocks and lanes run together, and in what order."""

    blocks: Literal["batches", "one", "all"] = "batches"
    """How many blocks run together."""
    in_order: bool = False
    """Whether the sample is the first blocks, and not some from all over the grid."""
    lane_order: Literal[0, 1, -1] = 0
    """Unless 0, code that may wait runs on one lane at a time, going up or down."""

    def sample(self, blocks: int, threads: int, times: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The blocks that run first and are counted, and how many each stands for.

        The first and last are often special, so they stand for themselves alone.
        """
        count = times * min(max(SAMPLE_THREADS // threads, 6), 16)
        if blocks <= count or self.blocks == "all":
            return np.arange(blocks), np.ones(blocks)
        if self.in_order:
            return np.arange(count), np.array([1] + [(blocks - 1) / (count - 1)] * (count - 1))
        edges = [1 + (blocks - 2) * part // (count - 2) for part in range(count - 1)]
        widths = np.diff(edges)
        # Uneven steps, so that the sample does not fall in one column of a 2D grid.
        middle = edges[:-1] + (np.arange(1, count - 1) * _GOLDEN % 1 * widths).astype(np.int64)
        return np.array([0, *middle, blocks - 1]), np.array([1, *widths, 1], float)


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
