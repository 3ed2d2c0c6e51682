"""Streams and events."""

import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn, Self

from gpulab.cuda.refusals import missing
from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceEvent, DeviceStream
from gpulab.devices.virtual import active_device
from gpulab.errors import GpuLabError, GpuLabWarning, RaceError

if TYPE_CHECKING:
    import asyncio


class Stream:
    """A queue of copies and kernels, run in order. It takes turns with the default stream."""

    def __init__(self, device: Device, queue: DeviceStream, *, external: bool = False) -> None:
        self._device, self._queue = device, queue
        self.external = external
        self.handle = device.stream_handle(queue)
        """The number by which other libraries know it."""

    def synchronize(self) -> None:
        """Block until everything in this stream is done."""
        active_device(self._device).synchronize(self._queue)

    @contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        """Synchronize at the end of a `with` block."""
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[..., object], arg: object = None) -> None:
        """Have `callback(stream, status, arg)` called when the work so far in this stream is done.

        Later work waits for it. It must not use the GPU, and what it raises becomes a warning.
        """
        if not callable(callback):
            raise GpuLabError(f"The callback is {callback!r}. Give a function, and do not call it.")

        def call(status: int) -> None:
            try:
                callback(self, status, arg)
            except RaceError:
                raise
            except Exception as error:
                message = f"A stream's callback raised {type(error).__name__}: {error}"
                warnings.warn(message, GpuLabWarning, stacklevel=1)

        active_device(self._device).add_callback(self._queue, call)

    def async_done(self) -> "asyncio.Task[Self]":
        """Something to `await`, which gives this stream when its work so far is done."""
        import asyncio

        done = Event(self._device, active_device(self._device).event())
        done.record(self)

        async def wait() -> Self:
            await asyncio.to_thread(done.synchronize)
            return self

        return asyncio.get_running_loop().create_task(wait())

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __int__(self) -> int:
        return self.handle

    def __getattr__(self, name: str) -> NoReturn:
        cure = "Record an event in the stream, and ask that: event.query()."
        raise missing("A stream", name, cure * (name in ("query", "done")))

    def __repr__(self) -> str:
        default = self._queue is self._device.default_stream
        return "<Default CUDA stream>" if default else "<CUDA stream>"


StreamOrZero = Stream | int | None


def queue_of(stream: StreamOrZero, device: Device) -> DeviceStream:
    """The device's own stream for a `stream=` argument."""
    if isinstance(stream, Stream):
        return stream._queue
    if stream is None or (isinstance(stream, int) and stream == 0):
        return device.default_stream
    raise GpuLabError(
        f"The stream is {stream!r}. Pass one made by cuda.stream(), or 0 for the default stream."
    )


class Event:
    """A point in a stream, reached when the work before it is done."""

    def __init__(self, device: Device, event: DeviceEvent) -> None:
        self._device, self._event = device, event

    def record(self, stream: StreamOrZero = 0) -> None:
        """Move this event to the present end of `stream`. Does not block."""
        device = active_device(self._device)
        device.record(self._event, queue_of(stream, device))

    def wait(self, stream: StreamOrZero = 0) -> None:
        """Hold later work in `stream` until this event is reached. Does not block the host."""
        device = active_device(self._device)
        device.wait(queue_of(stream, device), self._event)

    def synchronize(self) -> None:
        """Block until this event is reached."""
        active_device(self._device).synchronize(self._event)

    def query(self) -> bool:
        """Whether this event has been reached. Does not block."""
        return active_device(self._device).is_done(self._event)

    def elapsed_time(self, evtend: "Event") -> float:
        """Milliseconds from this event to `evtend`. Synchronize that one first."""
        if not isinstance(evtend, Event):
            raise GpuLabError(f"{evtend!r} is not an event. Make one with cuda.event().")
        return 1e3 * active_device(self._device).elapsed(self._event, evtend._event)

    def __repr__(self) -> str:
        return "<CUDA event>"


def stream() -> Stream:
    """A new stream."""
    device = current()
    return Stream(device, device.stream(blocking=True))


def default_stream() -> Stream:
    """The default stream. Unlike 0, which names it too, it does not make a copy block."""
    device = current()
    return Stream(device, device.default_stream)


legacy_default_stream = default_stream


def per_thread_default_stream() -> Stream:
    """This thread's own stream, which takes turns with the default stream as any other does."""
    return _stream_of(current(), threading.current_thread())


@functools.lru_cache(maxsize=256)
def _stream_of(device: Device, thread: threading.Thread) -> Stream:
    return Stream(device, device.stream(blocking=True))


def external_stream(ptr: int) -> Stream:
    """Another library's stream, by its handle. That library must keep it alive."""
    if not isinstance(ptr, int) or ptr < 0:
        raise GpuLabError(f"{ptr!r} is not a stream's handle. Give a number such as stream.ptr.")
    return per_thread_default_stream() if ptr == 2 else stream_with(current(), ptr)


def stream_with(device: Device, handle: int) -> Stream:
    """The stream of `device` that has this handle. CUDA's default stream is both 0 and 1."""
    queue = device.external_stream(handle) if handle > 1 else device.default_stream
    return Stream(device, queue, external=True)


def event(timing: bool = True) -> Event:
    """A new event. Until it is recorded it counts as reached."""
    device = current()
    return Event(device, device.event(timing=timing))


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """Milliseconds between two events. Synchronize the later one first."""
    return evtstart.elapsed_time(evtend)
