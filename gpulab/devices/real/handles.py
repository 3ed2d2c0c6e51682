"""The real device's streams, events and tasks."""

from concurrent.futures import Future
from dataclasses import dataclass

import cupy

from gpulab.devices.base import Event, Stream, Task
from gpulab.errors import GpuLabError


@dataclass(frozen=True, eq=False)
class RealStream(Stream):
    cupy_stream: cupy.cuda.Stream


@dataclass(frozen=True, eq=False)
class RealEvent(Event):
    cupy_event: cupy.cuda.Event


@dataclass(frozen=True, eq=False)
class RealTask(Task):
    future: Future[None]


def handle(target: Stream | Event) -> int:
    """The driver's handle for a stream or an event."""
    if isinstance(target, RealStream):
        return target.cupy_stream.ptr
    if isinstance(target, RealEvent):
        return target.cupy_event.ptr
    raise GpuLabError(
        "This stream or event was made on another device. Make it in the same `gpulab.use` block "
        "as the work that uses it."
    )
