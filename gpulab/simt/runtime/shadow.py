"""Shadow memory: for each cell of a segment, the stamps of the accesses that have touched it."""

import numpy as np

from gpulab.simt.runtime.masks import ActiveMask, Cells, as_slice
from gpulab.simt.runtime.memory import Segment
from gpulab.simt.runtime.ordering import OTHER_BLOCK, Ordering

_PENDING_PATTERNS, _PENDING_ACCESSES = 64, 1024


def gather(table: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`table[cells]`, faster, for cells that are known to be within the bounds."""
    return table.take(cells, mode="wrap")


class Shadow:
    """The accesses of one kind to one segment.

    Many threads may read a cell. Two stamps stand for them all: the latest, and the one that is
    hardest to order with it. Whatever a barrier orders after both, it orders after the rest.
    """

    def __init__(self, order: Ordering, memory: Segment) -> None:
        self._order, self._cells, self._space = order, memory.cells, memory.space
        self._tables: list[np.ndarray] = []
        self._pending: list[tuple[Cells, int, ActiveMask, int]] = []
        """Accesses not yet entered. In shared memory, a barrier mostly makes that needless."""
        self._patterns: set[int] = set()
        self.newest = 0

    def tables(self) -> list[np.ndarray]:
        """Each cell's latest stamp and, if there have been any, its rival."""
        if not self._tables:
            self._tables.append(np.zeros(self._cells, np.uint32))
        if self.newest >> 32 and self._tables[0].dtype == np.uint32:
            # Stamps start as 32 bits, which halves the shadows of all but the longest launches.
            self._tables = [table.astype(np.int64) for table in self._tables]
        if self._pending:
            self.flush()
        return self._tables

    def defer(self, cells: Cells, shift: int, lanes: ActiveMask, first: int) -> None:
        """Note an access whose lane 0 has the stamp `first`."""
        self.newest = first
        self._pending.append((cells, shift, lanes, first))
        self._patterns.add(id(cells))
        if len(self._patterns) > _PENDING_PATTERNS or len(self._pending) > _PENDING_ACCESSES:
            self.flush()

    def holds_only(self, cells: Cells, shift: int, lanes: ActiveMask) -> bool:
        """Whether this access, still pending, is all that there is."""
        if self._tables or len(self._pending) != 1:
            return False
        their_cells, their_shift, their_lanes, _ = self._pending[0]
        return their_cells is cells and their_shift == shift and their_lanes is lanes

    def drop_pending(self) -> None:
        self._pending, self._patterns = [], set()

    def flush(self) -> None:
        pending = self._pending
        self.drop_pending()
        for cells, shift, lanes, first in pending:
            each = lanes.per_lane(cells + shift if shift else cells)
            earlier = gather(self.tables()[0], each)
            stamps, winners = self.enter(each, lanes, first)
            self.keep_rivals(each, earlier, winners)
            self.keep_rivals(each, stamps, winners)

    def enter(
        self, cells: np.ndarray, lanes: ActiveMask, first: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Stamp the cells. Returns each lane's stamp, and the one that its cell has kept."""
        self.newest = max(self.newest, first)
        latest = self.tables()[0]
        run = as_slice(cells)
        latest[run or cells] = stamps = lanes.short_numbers + latest.dtype.type(first)
        return stamps, stamps if run else gather(latest, cells)

    def keep_rivals(self, cells: np.ndarray, displaced: np.ndarray, winners: np.ndarray) -> None:
        gone = (displaced != winners) & (displaced >= self._order.settled(self._space))
        if not gone.any():
            return
        cells, displaced, lanes = (
            cells[gone],
            displaced[gone],
            winners[gone] & self._order.lane_bits,
        )
        distance = self._order.distance(displaced, lanes)
        if not distance.any():
            return
        if len(self._tables) == 1:
            self._tables.append(np.zeros(self._cells, self._tables[0].dtype))
        rivals = self._tables[1]
        distance[distance < self._order.distance(rivals[cells], lanes)] = 0
        for level in range(1, OTHER_BLOCK + 1):
            chosen = distance == level
            rivals[cells[chosen]] = displaced[chosen]
