"""The compiled readers, on the real driver."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cupy

from gpulab.devices import probe
from gpulab.devices.base import HostJob, Workers
from gpulab.devices.compiled_readers import Driver, Piece, ReaderPool, addresses
from gpulab.devices.handles import DeviceEvent
from gpulab.devices.read_queue import CUDA_FUNCTIONS
from gpulab.devices.real.handles import handle
from gpulab.devices.real.recorder import CallInfo, Recorder, TimedCall
from gpulab.lines import SourceLine, calling_line


class Readers:
    """The pools of one GPU. A run takes one out, so that runs in other threads have their own."""

    def __init__(self, synchronize: Callable[[DeviceEvent], None]) -> None:
        self._synchronize = synchronize
        self._idle: list[ReaderPool] = []

    @contextmanager
    def run(self, count: int, recorders: Sequence[Recorder]) -> Iterator[Workers]:
        try:
            pool = self._idle.pop()
        except IndexError:
            pool = self._new_pool()
        report = partial(_record, recorders, calling_line()) if recorders else None
        try:
            with pool.run(count, report) as workers:
                yield workers
        finally:
            self._idle.append(pool)

    def _new_pool(self) -> ReaderPool:
        library = probe.driver()
        assert library is not None
        functions = addresses(library, CUDA_FUNCTIONS)
        context = cupy.cuda.driver.ctxGetCurrent()
        return ReaderPool(Driver(context, functions, handle, self._synchronize))


def _record(
    recorders: Sequence[Recorder], line: SourceLine | None, job: HostJob, pieces: list[Piece]
) -> None:
    stream = handle(job.stream)
    for reader, nbytes, start, end in pieces:
        note = CallInfo("read", stream, nbytes, chunk=job.chunk, line=line)
        for recorder in recorders:
            recorder.add(TimedCall(note, reader, start, end))
