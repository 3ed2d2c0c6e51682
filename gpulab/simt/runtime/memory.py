"""The memory that a kernel can reach: segments of bytes, and the buffers that lie in them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gpulab.simt.runtime.footprint import Footprint
from gpulab.simt.runtime.masks import BlockBatch, Numbers

Space = Literal["global", "shared", "local", "constant"]
AccessKind = Literal["load", "store", "atomic", "cas"]
KINDS: tuple[AccessKind, ...] = ("load", "store", "atomic", "cas")


BANKS = 32
BANK_BYTES = 4
_POISON = 0xFF
"""New memory holds NaN as a float and -1 as an integer, never a lucky 0."""


class Segment:
    """A run of bytes, addressed in cells: the largest unit that divides every access to it."""

    def __init__(
        self,
        space: Space,
        data: np.ndarray | int,
        cell_bytes: int,
        kinds: Collection[AccessKind] = (),
        address: int = 0,
    ) -> None:
        """`data` holds the bytes. A count in its place gives an unbacked segment of zeros."""
        self.space, self.cell_bytes, self.address = space, cell_bytes, address % 256
        self.data = None if isinstance(data, int) else data
        self.nbytes = data if isinstance(data, int) else len(data)
        self.cells = self.nbytes // cell_bytes
        self.kinds = kinds if set(kinds) - {"load"} else ()
        """The kinds of access to check for races: none if the kernel only reads it."""
        self.drops_writes = self.data is None
        self._items: dict[np.dtype, np.ndarray] = {}

    def items(self, item: np.dtype) -> np.ndarray:
        """The item that starts at each cell of a segment that is backed."""
        if item not in self._items:
            count = self.cells - item.itemsize // self.cell_bytes + 1
            self._items[item] = np.ndarray((count,), item, self.data, strides=(self.cell_bytes,))
        return self._items[item]

    def read(self, item: np.dtype, cells: Numbers) -> Numbers:
        return item.type(0) if self.data is None else self.items(item)[cells]


@dataclass(slots=True, eq=False)
class Buffer:
    """The storage of an array argument, or of an array that the kernel declares."""

    memory: Segment
    origin: Numbers
    """The cell of its first item. Each block has its own in shared memory."""
    read: Footprint = field(default_factory=Footprint)
    written: Footprint = field(default_factory=Footprint)
    updated: Footprint = field(default_factory=Footprint)
    """By atomic operations, which are in neither of the other two."""

    def footprint(self, kind: AccessKind) -> Footprint:
        return self.read if kind == "load" else self.written if kind == "store" else self.updated

    def is_changed(self) -> bool:
        return bool(len(self.written.runs()) or len(self.updated.runs()))


def allocate(batch: BlockBatch, space: Space, nbytes: int, cell_bytes: int) -> Buffer:
    """Shared memory for each block of the batch, or local memory for each thread."""
    # Each block's copy starts in bank 0.
    unit = math.lcm(cell_bytes, BANKS * BANK_BYTES if space == "shared" else 8)
    stride = -(-nbytes // unit) * unit
    owners = batch.rows if space == "shared" else batch.rows * batch.threads + batch.columns
    data = np.full(owners.size * stride, _POISON, np.uint8)
    memory = Segment(space, data, cell_bytes, KINDS if space == "shared" else ())
    return Buffer(memory, owners * (stride // cell_bytes) if owners.size > 1 else np.int64(0))


def granule(item: np.dtype) -> int:
    """The most bytes that divide the place and size of every number in an item."""
    if not item.fields:
        return item.base.itemsize
    parts = (math.gcd(granule(kind.base), offset) for kind, offset, *_ in item.fields.values())
    return math.gcd(item.itemsize, *parts)
