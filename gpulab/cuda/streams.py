"""Streams and events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from gpulab.devices import base
from gpulab.devices.current import current
from gpulab.devices.virtual import acting_for
from gpulab.errors import GpuLabError


class Stream:
    """A queue of copies and kernels, run in order. It takes turns with the default stream."""

    def __init__(self, device: base.Device, queue: base.Stream) -> None:
        self._device, self._queue = device, queue

    def synchronize(self) -> None:
        """Block until everything in this stream is done."""
        acting_for(self._device).synchronize(self._queue)

    @contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        """Synchronize at the end of a `with` block."""
        yield self
        self.synchronize()

    def __repr__(self) -> str:
        default = self._queue is self._device.default_stream
        return "<Default CUDA stream>" if default else "<CUDA stream>"


StreamOrZero = Stream | int | None


def queue_of(stream: StreamOrZero, device: base.Device) -> base.Stream:
    """The device's own stream for a `stream=` argument."""
    if isinstance(stream, Stream):
        return stream._queue
    if stream is None or (isinstance(stream, int) and stream == 0):
        return device.default_stream
    raise GpuLabError(
        f"The stream is {stream!r}. Pass one made by cuda.stream(), or 0 for the default stream."
    )


class Event:
    """A mark in a stream, reached when the work before it is done."""

    def __init__(self, device: base.Device, mark: base.Event) -> None:
        self._device, self._mark = device, mark

    def record(self, stream: StreamOrZero = 0) -> None:
        """Move this event to the present end of `stream`. Does not block."""
        device = acting_for(self._device)
        device.record(self._mark, queue_of(stream, device))

    def wait(self, stream: StreamOrZero = 0) -> None:
        """Hold later work in `stream` until this event is reached. Does not block the host."""
        device = acting_for(self._device)
        device.wait(queue_of(stream, device), self._mark)

    def synchronize(self) -> None:
        """Block until this event is reached."""
        acting_for(self._device).synchronize(self._mark)

    def query(self) -> bool:
        """Whether this event has been reached. Does not block."""
        return acting_for(self._device).is_done(self._mark)

    def elapsed_time(self, evtend: "Event") -> float:
        """Milliseconds from this event to `evtend`. Synchronize that one first."""
        if not isinstance(evtend, Event):
            raise GpuLabError(f"{evtend!r} is not an event. Make one with cuda.event().")
        return 1e3 * acting_for(self._device).elapsed(self._mark, evtend._mark)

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
