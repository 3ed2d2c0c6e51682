"""A dry run's likenesses of a real GPU's streams, events and arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpulab.devices.base import Device, Event, Stream
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream
from gpulab.devices.virtual.memory import Allocation, allocation_ids
from gpulab.devices.virtual.pinned import Pin
from gpulab.unbacked import HostArray, UnbackedArray

if TYPE_CHECKING:
    from gpulab.devices.virtual.device import VirtualDevice


class Adopter:
    """Holds what it adopts until the dry run ends, so that no address is given out twice."""

    def __init__(self, stand_in: "VirtualDevice", real: Device) -> None:
        self._stand_in, self._real = stand_in, real
        self._streams: dict[Stream, VirtualStream] = {real.default_stream: stand_in.default_stream}
        self._events: dict[Event, VirtualEvent] = {}
        self._blocks: dict[tuple[int, int], tuple[object, Allocation, UnbackedArray]] = {}
        self._pin = Pin(next(allocation_ids), 0, "pinned memory")

    def stream(self, stream: Stream) -> VirtualStream:
        if stream not in self._streams:
            # What was made outside a dry run was made by `cuda.stream()`, whose streams block.
            self._streams[stream] = VirtualStream(self._stand_in, blocking=True)
        return self._streams[stream]

    def event(self, event: Event) -> VirtualEvent:
        return self._events.setdefault(event, VirtualEvent(self._stand_in, timing=True))

    def pin_of(self, array: HostArray) -> Pin | None:
        return self._pin if isinstance(array, np.ndarray) and self._real.is_pinned(array) else None

    def array(self, array: Any) -> VirtualArray:
        """Zeros with the layout of a CuPy array. Views of one block share their likeness."""
        block = array.data.mem
        key = (block.ptr, block.size)
        if key not in self._blocks:
            allocation = Allocation("a device array")
            self._blocks[key] = (block, allocation, UnbackedArray((block.size,), np.uint8))
        _, allocation, data = self._blocks[key]
        offset = array.data.ptr - block.ptr if array.size else 0
        items = data.strided(array.shape, array.strides, offset, array.dtype)
        return VirtualArray(self._stand_in, allocation, data.address, items)
