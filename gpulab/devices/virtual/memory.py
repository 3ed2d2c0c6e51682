"""The bytes behind the virtual GPU's arrays, and the count of how many are in use."""

import itertools
import math
import operator
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.handles import Shape
from gpulab.errors import OutOfRamError
from gpulab.lines import calling_line
from gpulab.ram import available_ram
from gpulab.unbacked import HostArray, Lengths, address_of
from gpulab.units import MiB, format_size

ALIGNMENT = 256
GARBAGE = 0xFF
"""Fills memory that holds nothing yet. It reads as NaN in any float, and as -1 in an integer."""

MemoryKind = Literal["device", "pinned", "managed"]

_LARGE = 64 * MiB

allocation_ids = itertools.count()


def bytes_of(array: HostArray) -> np.ndarray:
    """The bytes of a contiguous array, in the order of memory."""
    return np.asarray(array).ravel(order="K").view(np.uint8)


def normalized(shape: Shape, dtype: DTypeLike) -> tuple[Lengths, np.dtype]:
    """The shape as a tuple of Python's integers, and the dtype as a `np.dtype`."""
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(map(operator.index, lengths)), np.dtype(dtype)


def garbage_bytes(shape: Lengths, dtype: np.dtype, byte: int = GARBAGE) -> np.ndarray:
    """Aligned bytes in this machine's RAM, enough for such an array."""
    data = aligned_bytes(math.prod(shape) * dtype.itemsize)
    data.fill(byte)
    return data


def aligned_bytes(nbytes: int) -> np.ndarray:
    """Bytes that start where a GPU's allocation would. They cost nothing until they are used."""
    check_ram(nbytes)
    try:
        padded = np.empty(nbytes + ALIGNMENT, np.uint8)
    except MemoryError:
        raise _no_room(nbytes) from None
    skip = -address_of(padded) % ALIGNMENT
    return padded[skip : skip + nbytes]


def check_ram(nbytes: int) -> None:
    """Refuse what would have the system kill this process, or swap."""
    if nbytes >= _LARGE and nbytes >= available_ram():
        raise _no_room(nbytes)


def _no_room(nbytes: int) -> OutOfRamError:
    return OutOfRamError(
        f"The virtual GPU keeps its arrays in this machine's RAM, which has no room for "
        f"{format_size(nbytes)} more. Use smaller arrays, or predict the times alone with "
        "gpulab.trace(dry_run=True)."
    )


def made_here(what: str, verb: str = "made") -> str:
    """How a race report describes memory that is being allocated now."""
    line = calling_line()
    return f"{what} {verb} at {line}" if line else what


@dataclass(eq=False)
class Allocation:
    """One block of memory that kernels can reach. Its last view frees it."""

    description: str
    id: int = field(default_factory=allocation_ids.__next__)
    kind: MemoryKind = "device"


class DeviceMemory:
    """Counts allocations against a card's capacity."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.used = 0
        self.peak = 0
        self._blocks: dict[weakref.ref[Allocation], tuple[int, int]] = {}
        self._freed: deque[weakref.ref[Allocation]] = deque()

    def take(self, nbytes: int, description: str) -> Allocation:
        allocation = Allocation(description)
        # The collector may free it in the middle of anything, so that only leaves a note.
        self._blocks[weakref.ref(allocation, self._freed.append)] = allocation.id, nbytes
        self.used += nbytes
        self.peak = max(self.peak, self.used)
        return allocation

    def collect(self) -> list[int]:
        """Take back what has been freed, and say which allocations those were."""
        ids = []
        while self._freed:
            allocation, nbytes = self._blocks.pop(self._freed.popleft())
            self.used -= nbytes
            ids.append(allocation)
        return ids

    def describe(self, allocation: int) -> str | None:
        alive = filter(None, (block() for block in self._blocks))
        return next((block.description for block in alive if block.id == allocation), None)
