"""Follows one block's shared memory: what it holds, and which thread wrote each item."""

import numpy as np

from gpulab.simt.runtime.masks import ActiveMask, BlockBatch, Numbers
from gpulab.simt.runtime.memory import Address, Segment
from gpulab.simt.runtime.steps import SharedContents
from gpulab.simt.runtime.windows import StridedView


class SharedWatch:
    """The named shared arrays of the block in one `row` of a batch."""

    def __init__(self, batch: BlockBatch, row: int) -> None:
        self._batch, self._row = batch, row
        self._arrays: dict[str, tuple[StridedView, np.ndarray]] = {}
        self._writers: dict[Segment, np.ndarray] = {}
        self._write: tuple[Address, ActiveMask] | None = None
        self._contents: dict[str, SharedContents] | None = None

    def name(self, name: str, view: StridedView, threads: np.ndarray) -> None:
        """Follow `view`, if it is in shared memory and is the same for all of `threads`."""
        if view.array.memory.space != "shared":
            return
        layout = [self._of_block(n)[threads] for n in (view.offset, *view.shape, *view.strides)]
        if any((part != part[0]).any() for part in layout):
            return
        offset, *rest = (int(part[0]) for part in layout)
        shape, strides = rest[: len(view.shape)], rest[len(view.shape) :]
        if shape and all(shape):
            self._arrays[name] = view, offset + np.tensordot(strides, np.indices(shape), 1)
            self._contents = None

    def expect_write(self, address: Address, lanes: ActiveMask) -> None:
        """Note a write, which a fault may yet prevent."""
        self._write = address, lanes

    def confirm_write(self) -> None:
        if self._write:
            (address, lanes), self._write, self._contents = self._write, None, None
            writers = self._writers_of(address.buffer.memory)
            for part in range(address.item.itemsize // address.buffer.memory.cell_bytes):
                writers[lanes.per_lane(address.absolute(part))] = lanes.columns

    def contents(self) -> dict[str, SharedContents]:
        """A copy of each array. Steps with no write between them share one."""
        if self._contents is None:
            self._contents = {name: self._copy(*array) for name, array in self._arrays.items()}
        return self._contents

    def _copy(self, view: StridedView, cells: np.ndarray) -> SharedContents:
        memory = view.array.memory
        addresses = (cells - self._of_block(view.array.origin)[0]) * memory.cell_bytes
        items, writers = memory.items(view.item)[cells], self._writers_of(memory)[cells]
        return SharedContents(id(memory), addresses.astype(np.int32), items, writers)

    def _writers_of(self, memory: Segment) -> np.ndarray:
        if memory not in self._writers:
            self._writers[memory] = np.full(memory.cells, -1, np.int16)
        return self._writers[memory]

    def _of_block(self, value: Numbers) -> np.ndarray:
        return np.broadcast_to(value, self._batch.shape)[self._row]
