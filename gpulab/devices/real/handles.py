"""The real device's streams and events, and the addresses of its arrays."""

import contextlib
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from gpulab.devices.handles import DeviceEvent, DeviceStream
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


def address(array: object) -> int:
    """Where a NumPy or CuPy array starts."""
    if isinstance(array, np.ndarray):
        return array.ctypes.data
    if isinstance(array, cupy.ndarray):
        return array.data.ptr
    raise GpuLabError(
        "This array was made on another device. Bring it to the host and upload it again, or make "
        "it in the same `gpulab.use` block as the work that uses it."
    )
