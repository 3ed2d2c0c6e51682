"""From whatever a caller passes to the virtual GPU's own object, or to a clear refusal."""

from typing import TYPE_CHECKING, Any

from gpulab.devices.base import Event, Stream, Task, check_backed
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.core import Core
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream, VirtualTask
from gpulab.errors import GpuLabError, KernelError
from gpulab.simt import tuple_like
from gpulab.unbacked import HostArray

if TYPE_CHECKING:
    from gpulab.devices.virtual.device import VirtualDevice


class Lookup:
    """Refuses what another device made, unless a dry run can adopt it."""

    def __init__(self, device: "VirtualDevice", core: Core) -> None:
        self.device = device
        self._thread = core.thread

    def stream(self, stream: Stream) -> VirtualStream:
        if isinstance(stream, VirtualStream):
            if stream.owner is self.device:
                return stream
        elif self._thread.adopter:
            return self._thread.adopter.stream(stream)
        raise _foreign("stream")

    def event(self, event: Event) -> VirtualEvent:
        if isinstance(event, VirtualEvent):
            if event.owner is self.device:
                return event
        elif self._thread.adopter:
            return self._thread.adopter.event(event)
        raise _foreign("event")

    def awaited(self, target: Event | Task) -> VirtualEvent | VirtualTask:
        if isinstance(target, Event):
            return self.event(target)
        if isinstance(target, VirtualTask) and target.owner is self.device:
            return target
        raise _foreign("task")

    def array(self, array: Any) -> VirtualArray:
        if isinstance(array, VirtualArray):
            if not self._thread.dry_log:
                check_backed(array.items)
            if array.owner is self.device:
                return array
        elif self._thread.adopter:
            return self._thread.adopter.array(array)
        raise _foreign("array")

    def argument(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple_like(value, map(self.argument, value))
        if isinstance(value, HostArray):
            raise KernelError("A kernel cannot reach a NumPy array. Copy it to the device first.")
        if isinstance(value, VirtualArray) or hasattr(type(value), "__cuda_array_interface__"):
            return self.array(value)
        return value


def _foreign(what: str) -> GpuLabError:
    return GpuLabError(
        f"This {what} was made on another device. Make it in the same `gpulab.use` block as the "
        "work that uses it."
    )
