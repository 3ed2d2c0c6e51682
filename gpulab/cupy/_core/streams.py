"""CuPy's streams and events, and the stream in which each thread's calls are issued."""

import threading
import warnings
from collections.abc import Callable
from typing import ClassVar, NoReturn, Self

from gpulab.cupy._core import status
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.status import CUDARuntimeError
from gpulab.devices.handles import DeviceStream
from gpulab.devices.virtual import VirtualDevice
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream, queue_ids
from gpulab.errors import GpuLabError

LEGACY, PER_THREAD = 1, 2
"""The handles by which CUDA also knows the default stream, and each thread's own."""

_non_blocking: set[int] = set()


class Event:
    """A point in a stream, reached when the work before it is done."""

    def __init__(
        self, block: bool = False, disable_timing: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess and not disable_timing:
            raise ValueError("An interprocess event holds no time. Pass disable_timing=True too.")
        self._event = VirtualEvent(virtual_gpu(), timing=not disable_timing)
        self.ptr = id(self._event)

    @property
    def done(self) -> bool:
        return virtual_gpu().is_done(self._event)

    def record(self, stream: object = None) -> None:
        """Move this event to the end of `stream`, or of the current one. Does not block."""
        device = virtual_gpu()
        device.record(self._event, current_stream(device, stream))

    def synchronize(self) -> None:
        """Block until this event is reached."""
        virtual_gpu().synchronize(self._event)


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    """Predicted milliseconds between two events. Synchronize the later one first."""
    start, end = start_event._event, end_event._event
    try:
        return 1e3 * virtual_gpu().elapsed(start, end)
    except GpuLabError as error:
        code = status.NOT_READY if start.time and end.time else status.INVALID_HANDLE
        raise CUDARuntimeError(code, str(error)) from None


class _BaseStream:
    """A stream, known by its handle. A `with` block makes it this thread's current one."""

    def __init__(self, ptr: int, device_id: int = -1) -> None:
        self.ptr, self.device_id = ptr, device_id
        self.priority = 0
        """Kept, but a prediction takes no notice of it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BaseStream) and self.ptr == other.ptr

    def __hash__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.ptr} (device {self.device_id})>"

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    def use(self) -> Self:
        """Make this the current stream, until the end of the enclosing stream's `with` block."""
        _thread.current = self
        return self

    def __enter__(self) -> Self:
        _thread.entered.append(self)
        return self.use()

    def __exit__(self, *exception: object) -> None:
        _thread.entered.pop()
        _thread.entered[-1].use()

    @property
    def is_non_blocking(self) -> bool:
        return self.ptr in _non_blocking

    @property
    def done(self) -> bool:
        return (device := virtual_gpu()).is_done(stream_at(device, self.ptr))

    def synchronize(self) -> None:
        """Block until everything in this stream is done."""
        (device := virtual_gpu()).synchronize(stream_at(device, self.ptr))

    def record(self, event: Event | None = None) -> Event:
        """Put `event`, or a new one, at the end of this stream."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Hold later work in this stream until `event` is reached. Does not block the host."""
        (device := virtual_gpu()).wait(stream_at(device, self.ptr), event._event)

    def add_callback(self, callback: Callable[..., object], arg: object) -> None:
        """Have `callback(stream, status, arg)` called in its turn. It must not use the GPU."""

        def call(code: int) -> None:
            callback(self, code, arg)

        (device := virtual_gpu()).add_callback(stream_at(device, self.ptr), call)

    def launch_host_func(self, callback: Callable[..., object], arg: object) -> None:
        """Have `callback(arg)` called in its turn. It must not use the GPU."""
        self.add_callback(lambda *_: callback(arg), arg)

    def is_capturing(self) -> bool:
        return False

    def begin_capture(self, mode: int | None = None) -> NoReturn:
        raise NotImplementedError(
            "The virtual GPU has no CUDA graphs. Issue the calls directly, or run on a GPU."
        )


class Stream(_BaseStream):
    """A queue of work, run in order. Unless `non_blocking`, it takes turns with the default one."""

    null: ClassVar["Stream"]
    ptds: ClassVar["Stream"]

    def __init__(
        self,
        null: bool = False,
        non_blocking: bool = False,
        ptds: bool = False,
        priority: int | None = None,
    ) -> None:
        if null or ptds:
            super().__init__(0 if null else PER_THREAD)
            return
        super().__init__(next(queue_ids), device_id=0)
        self.priority = min(priority or 0, 0)
        if non_blocking:
            _non_blocking.add(self.ptr)

    @classmethod
    def from_external(cls, obj: object) -> Self:
        """The stream of another library's object, which has a method `__cuda_stream__`."""
        stream = cls.__new__(cls)
        _BaseStream.__init__(stream, _handle_of(obj))
        vars(stream)["_foreign_stream_ref"] = obj  # whose end would destroy the stream
        return stream


class ExternalStream(_BaseStream):
    """Another library's stream, by its handle."""

    def __init__(self, ptr: int, device_id: int = -1) -> None:
        message = "ExternalStream is deprecated: CuPy now has Stream.from_external."
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        super().__init__(ptr, device_id)


Stream.null, Stream.ptds = Stream(null=True), Stream(ptds=True)


class _ThreadStreams(threading.local):
    def __init__(self) -> None:
        self.current: _BaseStream = Stream.null
        self.entered: list[_BaseStream] = [self.current]
        self.own_queue = next(queue_ids)


_thread = _ThreadStreams()


def get_current_stream(device_id: int = -1) -> _BaseStream:
    """The stream in which this thread's calls are issued."""
    return _thread.current


def current_stream(device: VirtualDevice, given: object = None) -> DeviceStream:
    """The device's own stream behind `given`, a `cp.cuda.Stream`, or behind the current one."""
    return stream_at(device, _thread.current.ptr if given is None else _handle_of(given))


def stream_at(device: VirtualDevice, handle: int) -> DeviceStream:
    """The device's own stream that has this handle."""
    if handle <= LEGACY:
        return device.default_stream
    queue = _thread.own_queue if handle == PER_THREAD else handle
    return VirtualStream(device, queue not in _non_blocking, queue)


def interface_stream(device: VirtualDevice) -> int:
    """The current stream, as the CUDA Array Interface names it."""
    return device.stream_handle(current_stream(device)) or LEGACY


def _handle_of(stream: object) -> int:
    match getattr(stream, "__cuda_stream__", lambda: None)():
        case (0, int(handle)):
            return handle
    raise TypeError(
        f"{stream!r} is not a stream: it needs a method __cuda_stream__ that gives version 0 and a "
        "handle. Make one with cp.cuda.Stream()."
    )
