"""What a device hands out: arrays, streams, events and tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from gpulab.unbacked import ArrayFlags, Index, Order

Shape = int | tuple[int, ...]


class DeviceArray(Protocol):
    """An array in device memory: the part of `cupy.ndarray` that both devices offer."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    size: int
    nbytes: int
    flags: ArrayFlags

    def __getitem__(self, key: Index) -> Self: ...
    def view(self, dtype: DTypeLike) -> Self: ...
    def reshape(self, shape: Shape, order: Order = "C") -> Self: ...
    def transpose(self, *axes: int) -> Self: ...
    def get(self) -> np.ndarray: ...


class DeviceStream:
    """A queue of device work, run in order. Each device has its own subclass."""


class DeviceEvent:
    """A point in a stream, reached when the work before it is done."""


class HostTask:
    """A host job that was handed to worker threads."""


@dataclass(frozen=True, eq=False)
class ThreadTask(HostTask):
    """A job on real threads."""

    wait: Callable[[], None]
    """Blocks until it is done, and raises what it raised."""
