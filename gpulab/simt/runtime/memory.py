"""Bytes that a kernel can reach, and the arrays that lie in them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gpulab.simt.runtime.footprint import Footprint
from gpulab.simt.runtime.lanes import Value

Space = Literal["global", "shared", "local", "constant"]
Kind = Literal["load", "store", "atomic", "cas"]
KINDS: tuple[Kind, ...] = ("load", "store", "atomic", "cas")


class Memory:
    """A run of bytes, addressed in cells: the largest unit that divides every access to it."""

    def __init__(
        self, space: Space, data: np.ndarray, cell_bytes: int, kinds: Collection[Kind] = ()
    ) -> None:
        self.space, self.data, self.cell_bytes = space, data, cell_bytes
        self.cells = len(data) // cell_bytes
        self.address = data.ctypes.data % 256 if space == "global" else 0
        self.kinds = kinds if set(kinds) - {"load"} else ()
        """The kinds of access to check for races: none if the kernel only reads it."""
        self._items: dict[np.dtype, np.ndarray] = {}

    def items(self, item: np.dtype) -> np.ndarray:
        """The item that starts at each cell."""
        if item not in self._items:
            count = self.cells - item.itemsize // self.cell_bytes + 1
            self._items[item] = np.ndarray((count,), item, self.data, strides=(self.cell_bytes,))
        return self._items[item]


@dataclass(slots=True, eq=False)
class Array:
    """An argument, or an array that the kernel declares."""

    memory: Memory
    origin: Value
    """The cell of its first item. Each block has its own in shared memory."""
    read: Footprint = field(default_factory=Footprint)
    written: Footprint = field(default_factory=Footprint)
    updated: Footprint = field(default_factory=Footprint)
    """By atomic operations, which are in neither of the other two."""

    def footprint(self, kind: Kind) -> Footprint:
        return self.read if kind == "load" else self.written if kind == "store" else self.updated

    def is_changed(self) -> bool:
        return bool(len(self.written.runs()) or len(self.updated.runs()))


def granule(item: np.dtype) -> int:
    """The most bytes that divide the place and size of every number in an item."""
    if not item.fields:
        return item.base.itemsize
    parts = (math.gcd(granule(kind.base), offset) for kind, offset, *_ in item.fields.values())
    return math.gcd(item.itemsize, *parts)
