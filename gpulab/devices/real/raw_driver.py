"""The real driver, behind the `Driver` interface."""

import ctypes
import functools
from collections.abc import Sequence

import cupy
import numpy as np

from gpulab.devices import probe
from gpulab.devices.driver import DriverCalls, ReadRecord
from gpulab.devices.handles import DeviceEvent, DeviceStream
from gpulab.devices.launches import CudaFunction
from gpulab.devices.real import faults
from gpulab.devices.real.handles import handle
from gpulab.devices.real.modules import load_function
from gpulab.devices.real.recorder import CallInfo, Recorder, TimedCall
from gpulab.errors import GpuLabError
from gpulab.lines import calling_line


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


class RawDriver:
    """The driver's C functions for one run. Make it in the thread whose context the run uses."""

    def __init__(self, recorders: Sequence[Recorder]) -> None:
        self.calls = _calls()
        self.context: int = cupy.cuda.driver.ctxGetCurrent()
        self.tracing = bool(recorders)
        self._recorders = tuple(recorders)
        self._line = calling_line()

    def handle(self, target: DeviceStream | DeviceEvent | CudaFunction) -> int:
        if isinstance(target, CudaFunction):
            return load_function(target).kernel.ptr
        return handle(target)

    def address(self, array: object) -> int:
        return address(array)

    def error(self, status: int) -> GpuLabError:
        return faults.explain(status, str(cupy.cuda.driver.CUDADriverError(status)))

    def report(self, record: ReadRecord) -> None:
        stream = handle(record.stream)
        read = CallInfo("read", stream, record.nbytes, chunk=record.chunk, line=self._line)
        issue = CallInfo("h2d", stream, chunk=record.chunk, line=self._line)
        for recorder in self._recorders:
            recorder.add(TimedCall(read, record.thread, record.read_start, record.read_end))
            if record.issued:
                recorder.add(TimedCall(issue, record.thread, record.read_end, record.issued))


@functools.cache
def _calls() -> DriverCalls:
    functions = (getattr(probe.driver(), name) for name in DriverCalls._fields)
    return DriverCalls(*(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions))
