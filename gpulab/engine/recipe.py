"""What an op tells the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Encoding, Layout


class Operands(NamedTuple):
    """The device buffers that hold one chunk. The last chunk may not fill them."""

    inputs: list[DeviceArray]
    items: int
    """How much of each input is this chunk's."""
    out: DeviceArray
    """The last input again, for an op that works in place."""
    scratch: DeviceArray
    """Bytes that these buffers keep from one chunk to the next."""
    buffer: int
    """Which set of buffers this is. No two streams share one."""
    turn: int
    """How many chunks this set has held before."""
    block_size: int


@dataclass(frozen=True)
class Recipe:
    """An op, made specific to its sources."""

    dtype: np.dtype
    """The type that it wants its inputs in."""
    count: int
    """How many items it takes from each source."""
    launches: Callable[[Operands], list[Launch]]
    output: Layout | None = None
    in_place: bool = True
    frame: int = 1
    """Items that must stay together in one chunk."""
    results_per_frame: int = 1
    scratch_bytes: Callable[[int], int] = lambda chunk_items: 0
    summarize: Callable[[np.ndarray], object] | None = None
    """For an op with no output: its value, from the bytes of all the scratch buffers."""


class Op(ABC):
    """An operation that the engine applies to every chunk."""

    _sources = 1

    @abstractmethod
    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        """Check the sources, and say how to treat a chunk of them."""


def same_shape(layout: Layout, dtype: np.dtype) -> Layout:
    """The output of an op that gives one item for each that it takes."""
    return Layout(Encoding(dtype), layout.shape, layout.order)
