"""The real device's streams, events and tasks."""

import contextlib
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import cupy

from gpulab.devices.handles import DeviceEvent, DeviceStream, HostTask
from gpulab.errors import GpuLabError


class _Quiet:
    """A mixin that silences `__del__`, which after a GPU fault would print a traceback."""

    _suppress = contextlib.suppress(Exception)  # kept here, as the module may be gone at exit

    def __del__(self) -> None:
        base: Any = super()
        with self._suppress:
            base.__del__()


class QuietStream(_Quiet, cupy.cuda.Stream):
    """A CuPy stream that is silent if it cannot be destroyed."""


class QuietEvent(_Quiet, cupy.cuda.Event):
    """A CuPy event that is silent if it cannot be destroyed."""


@dataclass(frozen=True, eq=False)
class RealStream(DeviceStream):
    """A stream of the real GPU."""

    cupy_stream: cupy.cuda.Stream


@dataclass(frozen=True, eq=False)
class RealEvent(DeviceEvent):
    """An event of the real GPU."""

    cupy_event: cupy.cuda.Event


@dataclass(frozen=True, eq=False)
class RealTask(HostTask):
    """A job in the pool of worker threads."""

    future: Future[None]


def handle(target: DeviceStream | DeviceEvent) -> int:
    """The driver's handle for a stream or an event."""
    if isinstance(target, RealStream):
        return target.cupy_stream.ptr
    if isinstance(target, RealEvent):
        return target.cupy_event.ptr
    raise GpuLabError(
        "This stream or event was made on another device. Make it in the same `gpulab.use` block "
        "as the work that uses it."
    )
