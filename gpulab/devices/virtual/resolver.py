"""From whatever a caller passes to the virtual GPU's own object, or to a clear refusal."""

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceEvent, DeviceStream, HostTask
from gpulab.devices.launches import Argument
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream, VirtualTask
from gpulab.devices.virtual.memory import Allocation
from gpulab.devices.virtual.mirror import RealDeviceMirror
from gpulab.devices.virtual.state import DeviceState
from gpulab.errors import GpuLabError, KernelError
from gpulab.simt import tuple_like
from gpulab.unbacked import HostArray, UnbackedArray, address_of, bounds_of


class Resolver:
    """Finds a device's own stream, event or array. Refuses another's, unless it is mirrored."""

    def __init__(self, device: Device, state: DeviceState) -> None:
        self.device = device
        self._state, self._thread = state, state.thread

    def stream(self, stream: DeviceStream) -> VirtualStream:
        if not isinstance(stream, VirtualStream):
            return self._mirror("stream").stream(stream)
        if stream.owner is not self.device:
            raise _foreign("stream")
        return stream

    def event(self, event: DeviceEvent) -> VirtualEvent:
        if not isinstance(event, VirtualEvent):
            return self._mirror("event").event(event)
        if event.owner is not self.device:
            raise _foreign("event")
        return event

    def awaited(self, target: DeviceEvent | HostTask) -> VirtualEvent | VirtualTask:
        if isinstance(target, DeviceEvent):
            return self.event(target)
        if isinstance(target, VirtualTask) and target.owner is self.device:
            return target
        raise _foreign("task")

    def array(self, array: object) -> VirtualArray:
        if not isinstance(array, VirtualArray):
            return self._mirror("array").array(array)
        if type(array.items) is not np.ndarray:
            self._thread.executor.check_usable(array.items)
        if array.owner is not self.device:
            raise _foreign("array")
        if array.allocation.kind != "device":
            self._check_mapped(array)
        return array

    def mapped(self, array: HostArray) -> VirtualArray | None:
        """Pinned or managed memory as a device array, or None if `array` is in neither."""
        with self._state.lock, self._state:
            if (pin := self._state.pin_of(array)) is None:
                return None
        items = np.asarray(array) if isinstance(array, np.ndarray) else array.as_type(UnbackedArray)
        allocation = Allocation(pin.description, pin.allocation, pin.kind)
        return VirtualArray(self.device, allocation, items, address_of(items) - pin.address)

    def arguments(self, args: tuple[Argument, ...], mapped: set[int]) -> tuple[Argument, ...]:
        """`args` with this device's own arrays. Adds to `mapped` those that cross the link."""
        own = list(args)
        for position, value in enumerate(args):
            if type(value) is float or type(value) is int:
                continue
            if type(value) is VirtualArray or hasattr(type(value), "__cuda_array_interface__"):
                array = own[position] = self.array(value)
                if array.allocation.kind == "pinned":
                    mapped.add(array.allocation.id)
            elif isinstance(value, tuple):
                own[position] = tuple_like(value, self.arguments(value, mapped))
            elif isinstance(value, HostArray):
                raise KernelError(
                    "A kernel cannot reach a NumPy array. Copy it to the device first."
                )
        return tuple(own)

    def _check_mapped(self, array: VirtualArray) -> None:
        with self._state.lock, self._state as log:
            if array.size and self._state.pin_of(array.items) is None:
                raise GpuLabError(
                    "This array is no longer mapped: its `with cuda.mapped(...)` block has ended. "
                    "Use it inside the block, or make it with cuda.mapped_array."
                )
            # The device must find there what earlier downloads bring.
            log.in_flight.release(*bounds_of(array.items))

    def _mirror(self, what: str) -> RealDeviceMirror:
        if (mirror := self._thread.executor.mirror) is None:
            raise _foreign(what)
        return mirror


def _foreign(what: str) -> GpuLabError:
    return GpuLabError(
        f"This {what} was made on another device. Make it in the same `gpulab.use` block as the "
        "work that uses it."
    )
