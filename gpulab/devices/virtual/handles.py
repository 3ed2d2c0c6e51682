"""The virtual GPU's streams, events and tasks."""

import itertools
from dataclasses import dataclass, field

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceEvent, DeviceStream, HostTask
from gpulab.schedule.races import LogPosition

queue_ids = itertools.count(3)
"""A stream's is its handle too, and to CUDA 0, 1 and 2 all mean a default stream."""


@dataclass(eq=False)
class VirtualStream(DeviceStream):
    """A stream of the virtual GPU. A `blocking` one takes turns with the default stream."""

    owner: Device
    blocking: bool
    queue: int = field(default_factory=queue_ids.__next__)


@dataclass(eq=False)
class EventTime:
    """The predicted time of one record of an event, once the schedule has reached it."""

    clock: object
    """A dry run has a clock of its own."""
    seconds: float = 0.0


@dataclass(eq=False)
class VirtualEvent(DeviceEvent):
    """An event of the virtual GPU, with the place and time of its latest record."""

    owner: Device
    timing: bool
    position: LogPosition | None = None
    time: EventTime | None = None


@dataclass(eq=False)
class VirtualTask(HostTask):
    """A host job that has already run, with its place in the log."""

    owner: Device
    position: LogPosition
    error: Exception | None = None
