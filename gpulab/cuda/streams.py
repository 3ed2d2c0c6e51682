"""Streams and events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceEvent, DeviceStream
from gpulab.devices.virtual import active_device
from gpulab.errors import GpuLabError


class Stream:
    """A queue of copies and kernels, run in order. It takes turns with the default stream."""

    def __init__(self, device: Device, queue: DeviceStream) -> None:
        self._device, self._queue = device, queue

    def synchronize(self) -> None:
        """Block until everything in this stream is done."""
        active_device(self._device).synchronize(self._queue)

    @contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        """Synchronize at the end of a `with` block."""
        yield self
        self.synchronize()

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


def event(timing: bool = True) -> Event:
    """A new event. Until it is recorded it counts as reached."""
    device = current()
    return Event(device, device.event(timing=timing))


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """Milliseconds between two events. Synchronize the later one first."""
    return evtstart.elapsed_time(evtend)
