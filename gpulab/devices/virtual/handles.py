"""The virtual GPU's streams, events and tasks."""

import itertools
from dataclasses import dataclass, field

from gpulab.devices.base import Device, Event, Stream, Task
from gpulab.schedule.races import Mark

queue_ids = itertools.count(1)


@dataclass(eq=False)
class VirtualStream(Stream):
    owner: Device
    blocking: bool
    queue: int = field(default_factory=queue_ids.__next__)


@dataclass(eq=False)
class Stamp:
    """The predicted time of one record of an event, once the schedule has reached it."""

    clock: object
    """A dry run has a clock of its own."""
    seconds: float = 0.0


@dataclass(eq=False)
class VirtualEvent(Event):
    owner: Device
    timing: bool
    mark: Mark | None = None
    stamp: Stamp | None = None


@dataclass(eq=False)
class VirtualTask(Task):
    owner: Device
    mark: Mark
    error: Exception | None = None
