"""What the parts of one virtual GPU share: its lock, its logs and its memory."""

import threading
from types import TracebackType

from gpulab.devices.virtual.adoption import Adopter
from gpulab.devices.virtual.in_flight import TamperedWith
from gpulab.devices.virtual.log import Log
from gpulab.devices.virtual.memory import DeviceMemory
from gpulab.devices.virtual.pinned import PinnedMemory
from gpulab.devices.virtual.prices import Prices
from gpulab.errors import KernelError, RaceError
from gpulab.profiles import Profile
from gpulab.schedule.intervals import array_region
from gpulab.schedule.operations import Region
from gpulab.unbacked import HostArray, address_of, bounds_of


class _ThisThread(threading.local):
    """A dry run belongs to the thread that began it. Other threads go on moving real bytes."""

    dry_log: Log | None = None
    adopter: Adopter | None = None
    prices: Prices | None = None


class Core:
    """`with core.lock, core as log:` is one step of the device, which leaves it sound if it fails.

    The lock stands apart because an interrupt can fall inside an `__exit__` written in Python.
    """

    def __init__(self, profile: Profile) -> None:
        self.memory = DeviceMemory(profile.gpu.memory_bytes)
        self.pinned = PinnedMemory()
        self.thread = _ThisThread()
        self.live_log = Log(profile, self.describe)
        self.lock = threading.RLock()

    @property
    def log(self) -> Log:
        return self.thread.dry_log or self.live_log

    def __enter__(self) -> Log:
        log = self.log
        log.recover_from_failed_cell()
        return log

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, TamperedWith):
            raise self.log.failure(error.race) from None
        if isinstance(error, KernelError | RaceError):
            self.log.recover()
        elif error is not None and not isinstance(error, Exception):
            self.log.recover(interrupted=True)

    def pinned_region(self, array: HostArray) -> Region | None:
        """Where `array` lies in pinned memory; None if it is pageable."""
        address = address_of(array)
        bounds = (address, address + array.nbytes) if array.flags.forc else bounds_of(array)
        pin = self.pinned.find(*bounds)
        if pin is None and self.thread.adopter:
            pin = self.thread.adopter.pin_of(array)
        return array_region(pin.allocation, address - pin.address, array) if pin else None

    def describe(self, allocation: int) -> str:
        described = self.pinned.describe(allocation) or self.memory.describe(allocation)
        return described or "an array"
