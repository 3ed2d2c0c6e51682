"""Threads that read and write beside the GPU."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Self

from cupy.cuda import runtime

from gpulab.devices.base import HostJob
from gpulab.devices.handles import DeviceEvent, HostTask, ThreadTask
from gpulab.devices.real.handles import handle
from gpulab.devices.real.recorder import CallInfo, Recorder, TimedCall
from gpulab.lines import SourceLine, calling_line


class ThreadWorkers:
    """A pool whose jobs can wait for events as well as for each other."""

    def __init__(
        self,
        count: int,
        synchronize: Callable[[DeviceEvent | HostTask], None],
        recorders: Sequence[Recorder],
    ) -> None:
        # A new thread starts on GPU 0, whichever one its parent is using.
        self._pool = ThreadPoolExecutor(count, "gpulab", runtime.setDevice, (runtime.getDevice(),))
        self._synchronize = synchronize
        self._recorders = tuple(recorders)

    def submit(self, job: HostJob, after: Sequence[DeviceEvent | HostTask] = ()) -> HostTask:
        line = calling_line() if self._recorders else None
        return ThreadTask(self._pool.submit(self._run, job, after, line).result)

    def _run(
        self, job: HostJob, after: Sequence[DeviceEvent | HostTask], line: SourceLine | None
    ) -> None:
        for earlier in after:
            self._synchronize(earlier)
        start = time.perf_counter()
        job.run()
        end = time.perf_counter()
        for recorder in self._recorders:
            note = CallInfo(
                job.kind, handle(job.stream), job.buffer.nbytes, chunk=job.chunk, line=line
            )
            recorder.add(TimedCall(note, threading.get_ident(), start, end))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._pool.shutdown(cancel_futures=True)
