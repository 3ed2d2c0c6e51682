"""Measures, limits and kills a process together with all that it has started."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from gpulab.units import GiB, format_size

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class CellLimits:
    """The time and memory that one cell of a submission may use."""

    cell_seconds: int = 60
    memory_bytes: int = 2 * GiB

    @property
    def notebook_seconds(self) -> int:
        """Room for a few endless loops, but not for a notebook full of them."""
        return 10 * self.cell_seconds + 60


def usable_cores() -> int:
    """A container or a batch queue may allow fewer than the machine has."""
    me = psutil.Process()
    return len(me.cpu_affinity()) if hasattr(me, "cpu_affinity") else psutil.cpu_count() or 1


def family(pid: int) -> list[psutil.Process]:
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def kill_family(pid: int) -> None:
    for process in family(pid):
        with suppress(psutil.Error):
            process.kill()


def resident_bytes(pid: int) -> int:
    total = 0
    for process in family(pid):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


@contextmanager
def watched(pid: int, limits: CellLimits) -> Iterator[list[str]]:
    """Kill the family if one cell passes a limit. The list then holds the reason.

    Polling works alike on every system, and needs no help from a kernel that is stuck.
    """
    reasons: list[str] = []
    done = threading.Event()
    deadline = time.monotonic() + limits.cell_seconds

    def watch() -> None:
        while not reasons and not done.wait(_POLL_SECONDS):
            if time.monotonic() > deadline:
                reasons.append(f"ran for more than {limits.cell_seconds} s")
            elif resident_bytes(pid) > limits.memory_bytes:
                reasons.append(f"used more than {format_size(limits.memory_bytes)} of memory")
        if reasons:
            kill_family(pid)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield reasons
    finally:
        done.set()
        watcher.join()
