"""The CUDA driver as plain addresses and handles, for a compiled loop that never takes the GIL."""

from typing import NamedTuple, Protocol

import numpy as np

from gpulab.devices.handles import DeviceArray, DeviceEvent, DeviceStream
from gpulab.devices.launches import CudaFunction
from gpulab.errors import GpuLabError


class DriverCalls(NamedTuple):
    """The address of each C function, under the driver's name for it."""

    cuCtxSetCurrent: int
    cuEventSynchronize: int
    cuMemcpyHtoDAsync_v2: int
    cuEventRecord: int
    cuLaunchKernel: int


class ReadRecord(NamedTuple):
    """One read of a compiled loop: a chunk or a piece of one. Times are `time.perf_counter`'s."""

    chunk: int
    stream: DeviceStream
    nbytes: int
    thread: int
    read_start: float
    read_end: float
    issued: float
    """When its chunk had been queued, if this read completed it. Else 0."""


class Driver(Protocol):
    """What a device offers if it can be driven from outside Python."""

    calls: DriverCalls
    context: int
    tracing: bool
    """Whether `report` should be called."""

    def handle(self, target: DeviceStream | DeviceEvent | CudaFunction) -> int: ...

    def address(self, array: DeviceArray | np.ndarray) -> int: ...

    def error(self, status: int) -> GpuLabError:
        """What to raise for a call that returned `status`."""

    def report(self, record: ReadRecord) -> None:
        """Add a read to the open traces, and label its chunk's other spans."""
