"""The chunk loop again, for a file that is only read, with no Python in it. Linux only.

One thread making every CUDA call cannot keep up with the link, and Python threads that each make
their own fight over the GIL, even to get started. So the readers here are the system's own threads
on a compiled loop, in `tuned_readers`. This module tells them what to do.

It has no plan of its own. It asks the ring what the portable loop would do with a few chunks, and
writes that down as numbers, or words: the chunk's offset, length and target, then each launch's
function, grid, block and arguments. Every word grows in a straight line with the chunk's slot and
its turn in that slot, so those few chunks give all the others.
"""

import ctypes
import functools
import mmap
import os
from collections.abc import Callable
from typing import cast

import numpy as np

from gpulab.devices.driver import Driver, ReadRecord
from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.engine import tuned_readers as readers
from gpulab.engine.ring import Ring
from gpulab.engine.sources import Source
from gpulab.engine.sources.byte_order import warn_if_swapped
from gpulab.errors import GpuLabError
from gpulab.timeline import MAX_SPANS


def prepare(ring: Ring, source: Source, driver: Driver) -> Callable[[Callable[[int], None]], None]:
    """The result runs the job, and tells a callback how many chunks have been issued."""
    shared = _describe(ring, source, driver)

    def run(progress: Callable[[int], None]) -> None:
        try:
            if not readers.start_all(shared, readers.reader_thread.address):
                raise GpuLabError("The system will start no more threads. Use fewer readers.")
            warn_if_swapped(source)  # here, where it delays nothing
            while not readers.join_all(shared, readers.POLL_NANOSECONDS):
                progress(int(shared["issued"].sum()))
        finally:
            readers.stop_all(shared)
        _raise_failure(shared[0], source, driver)
        progress(ring.plan.chunks)
        ring.drain()
        _report(shared[0], ring, driver)

    return run


@functools.cache
def libc() -> dict[str, int]:
    """The address of each C function that the loop calls, besides the driver's."""
    library = ctypes.CDLL(None)
    return {
        n.lstrip("_"): ctypes.cast(library[n], ctypes.c_void_p).value or 0 for n in readers.LIBC
    }


def _describe(ring: Ring, source: Source, driver: Driver) -> np.ndarray:
    assert source.file is not None
    plan, (fd, data_offset) = ring.plan, source.file
    first, second, next_turn, last = (
        _words(ring, chunk, data_offset, driver) for chunk in (0, 1, plan.depth, plan.chunks - 1)
    )
    rows = {
        "first": first,
        "by_slot": second - first,
        "by_turn": next_turn - first,
        "last": last,
        "buffers": [driver.address(slot.inputs[0]) for slot in ring.slots],
        "events": [driver.handle(slot.uploaded) for slot in ring.slots],
        "streams": [driver.handle(ring.stream(chunk)) for chunk in range(plan.depth)],
    }
    numbers = libc() | driver.calls._asdict() | {"context": driver.context, "fd": fd}
    numbers |= {"chunks": plan.chunks, "pieces": plan.pieces, "depth": plan.depth}
    numbers["readers"] = plan.readers
    numbers["traced"] = min(plan.chunks * plan.pieces, MAX_SPANS) if driver.tracing else 0
    # Fresh pages: `np.zeros` might clear every stamp by hand, traced or not.
    shared = np.frombuffer(mmap.mmap(-1, readers.RUN.itemsize, mmap.MAP_PRIVATE), readers.RUN)
    record = shared[0]
    for name, number in numbers.items():
        record[name] = number
    for name, row in rows.items():
        record[name][: len(row)] = row
    return shared


def _words(ring: Ring, chunk: int, data_offset: int, driver: Driver) -> np.ndarray:
    work = ring.work(chunk)
    offset, (target,) = data_offset + ring.source_bytes(chunk, 0).start, work.uploads
    words = [offset, target.nbytes, driver.address(target)]
    for launch in work.launches:
        assert isinstance(launch, RawLaunch)
        words += [readers.ARGUMENTS + len(launch.args), driver.handle(launch.function)]
        words += [launch.work.blocks, launch.work.block_threads]
        for argument in launch.args:  # A kernel reads a narrow scalar from its word's low end.
            if isinstance(argument, np.generic):
                words.append(int.from_bytes(argument.tobytes(), "little"))
            else:
                words.append(driver.address(cast(DeviceArray, argument)))
    return np.array([*words, 0], np.uint64).view(np.int64)


def _raise_failure(run: np.void, source: Source, driver: Driver) -> None:
    code = int(run["code"])
    if run["failure"] == readers.CUDA_FAILED:
        raise driver.error(code)
    if run["failure"] == readers.READ_FAILED:
        raise GpuLabError(f"Cannot read {source.name}: {os.strerror(code)}. Check the disk.")
    if run["failure"] == readers.SHRANK:
        raise source.shrunk_error()


def _report(run: np.void, ring: Ring, driver: Driver) -> None:
    for piece, ((thread, nbytes), *moments) in enumerate(run["stamps"][: run["traced"]].tolist()):
        chunk, times = piece // ring.plan.pieces, (s + ns / 1e9 for s, ns in moments)
        driver.report(ReadRecord(chunk, ring.stream(chunk), nbytes, thread, *times))
