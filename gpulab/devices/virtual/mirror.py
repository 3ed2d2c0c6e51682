"""A real GPU's streams, events and arrays, as a dry run uses them."""

from typing import TYPE_CHECKING

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceEvent, DeviceStream
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream
from gpulab.devices.virtual.listeners import DEFAULT_QUEUE
from gpulab.devices.virtual.memory import Allocation, allocation_ids
from gpulab.devices.virtual.pinned import Pin
from gpulab.unbacked import HostArray, UnbackedArray

if TYPE_CHECKING:
    import cupy


class RealDeviceMirror:
    """Gives each of a real GPU's streams, events and arrays a virtual twin for one dry run.

    It keeps the originals alive until the dry run ends, so that no address is given out twice.
    """

    def __init__(self, virtual: Device, real: Device) -> None:
        self._virtual, self._real = virtual, real
        default = VirtualStream(virtual, blocking=True, queue=DEFAULT_QUEUE)
        self._streams: dict[DeviceStream, VirtualStream] = {real.default_stream: default}
        self._events: dict[DeviceEvent, VirtualEvent] = {}
        self._blocks: dict[tuple[int, int], tuple[object, Allocation, UnbackedArray]] = {}
        self._pin = Pin(next(allocation_ids), 0, "pinned memory")

    def stream(self, stream: DeviceStream) -> VirtualStream:
        if stream not in self._streams:
            # What was made outside a dry run was made by `cuda.stream()`, whose streams block.
            self._streams[stream] = VirtualStream(self._virtual, blocking=True)
        return self._streams[stream]

    def event(self, event: DeviceEvent) -> VirtualEvent:
        return self._events.setdefault(event, VirtualEvent(self._virtual, timing=True))

    def pin_of(self, array: HostArray) -> Pin | None:
        return self._pin if isinstance(array, np.ndarray) and self._real.is_pinned(array) else None

    def array(self, array: "cupy.ndarray") -> VirtualArray:
        """An unbacked array with the layout of a CuPy array. Views of one block stay such."""
        block = array.data.mem
        key = (block.ptr, block.size)
        if key not in self._blocks:
            allocation = Allocation("a device array")
            self._blocks[key] = (block, allocation, UnbackedArray((block.size,), np.uint8))
        _, allocation, data = self._blocks[key]
        offset = array.data.ptr - block.ptr if array.size else 0
        items = data.strided(array.shape, array.strides, offset, array.dtype)
        return VirtualArray(self._virtual, allocation, items, offset)
