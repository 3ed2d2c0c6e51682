"""Threads that share the reading of each chunk, and are kept from one run to the next.

Python threads spend so long handing the GIL about that they cannot keep up with the link. These run
the compiled loop in `read_queue`, and leave the GIL to the thread that calls CUDA.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from gpulab.devices import read_queue
from gpulab.devices.base import HostJob, Workers
from gpulab.devices.handles import DeviceEvent, HostTask, ThreadTask
from gpulab.errors import GpuLabError

_PAGE_BYTES = 4096


class Piece(NamedTuple):
    """One reader's part of a job. Times are `time.perf_counter`'s."""

    reader: int
    nbytes: int
    start: float
    end: float


Report = Callable[[HostJob, list[Piece]], None]


class Driver(NamedTuple):
    """What the readers need in order to wait for a device's events."""

    context: int
    functions: Mapping[str, int]
    """The address of each of `read_queue.CUDA_FUNCTIONS`."""
    handle: Callable[[DeviceEvent], int]
    synchronize: Callable[[DeviceEvent], None]


def addresses(library: ctypes.CDLL, names: Sequence[str]) -> dict[str, int]:
    """Where each of these C functions lies."""
    return {name: ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in names}


class ReaderPool:
    """A queue and its readers, for one run at a time."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._queue = driver, np.zeros(1, read_queue.QUEUE)
        self._added, self._stop = self._queue["added"][0], self._queue["stop"][0]
        self._libc, self._threads = ctypes.CDLL(None), 0
        self._open_files: set[ExitStack] = set()
        self._report: Report | None = None
        functions = {**addresses(self._libc, read_queue.C_FUNCTIONS), **driver.functions}
        for name, number in (*functions.items(), ("context", driver.context)):
            self._queue[name] = number

    @contextmanager
    def run(self, readers: int, report: Report | None) -> Iterator[Workers]:
        """Leaving the block drops the reads not yet begun, and waits for the rest."""
        while self._threads < readers:
            self._add_thread()
        self._report, first = report, int(self._added[0])
        try:
            read_queue.start(self._queue, readers)
            yield self
        finally:
            read_queue.finish(self._queue, first)
            self._report = None
            while self._open_files:
                self._open_files.pop().close()

    def submit(self, job: HostJob, after: Sequence[DeviceEvent | HostTask] = ()) -> HostTask:
        assert job.extents is not None
        queue, gate, files = self._queue, read_queue.NO_GATE, ExitStack()
        self._open_files.add(files)
        extents = files.enter_context(job.extents())
        events = cast("Sequence[DeviceEvent]", after)
        for event in events:
            gate = read_queue.add_gate(queue, gate, self._driver.handle(event))
        first = stop = int(self._added[0])
        address = job.buffer.ctypes.data
        most = max(-(-job.buffer.nbytes // (job.threads * _PAGE_BYTES)), 1) * _PAGE_BYTES
        for fd, offset, nbytes in extents:
            stop = read_queue.add_read(queue, gate, fd, offset, nbytes, address, most)
            address += nbytes
        return ThreadTask(partial(self._wait, job, events, range(first, stop), files))

    def _wait(
        self, job: HostJob, after: Sequence[DeviceEvent], entries: range, files: ExitStack
    ) -> None:
        number = entries.start
        while number < entries.stop:  # in short spells, between which Ctrl-C is noticed
            number = read_queue.wait(self._queue, number, entries.stop)
        self._open_files.discard(files)
        files.close()
        # If a reader has failed, Python meets the same error, and can explain it.
        if self._stop[0] or not entries:
            for event in after:
                self._driver.synchronize(event)
            job.run()
        elif self._report:
            self._report(job, self._pieces(entries))

    def _pieces(self, entries: range) -> list[Piece]:
        """Who read what, and when, as far as the queue still holds it."""
        queue, oldest = self._queue[0], int(self._added[0]) - read_queue.CAPACITY
        at = np.arange(max(entries.start, oldest), entries.stop) % read_queue.CAPACITY
        start, end = (queue["times"][at] @ (1, 1e-9)).T
        columns = queue["reader"][at], queue["nbytes"][at], start, end
        return [Piece(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]

    def _add_thread(self) -> None:
        semaphore = self._queue["semaphores"][0, self._threads]
        self._libc.sem_init(ctypes.c_void_p(semaphore.ctypes.data), 0, 0)
        serve = partial(read_queue.serve, self._queue, self._threads)
        try:
            threading.Thread(target=serve, name="gpulab reader", daemon=True).start()
        except RuntimeError as error:
            raise GpuLabError(
                "The system will start no more threads. Use fewer readers."
            ) from error
        self._threads += 1
