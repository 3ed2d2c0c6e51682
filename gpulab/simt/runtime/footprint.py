"""The set of cells that a launch touches, kept as runs so that a dense sweep costs little."""

import numpy as np

from gpulab.simt.runtime.masks import Cells

_ONE_CELL = np.zeros(1, np.int64)
_PENDING_PATTERNS, _PENDING_SHIFTS = 2, 1 << 16
_UNMERGED_RUNS = 1 << 18
_PIECE_RUNS = 64
"""A piece has an overhead of its own, however few runs are in it."""


class Footprint:
    """A growing set of cells, in a segment of `size` cells."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pending: dict[tuple[int, int], tuple[np.ndarray, list[int]]] = {}
        """Each pattern of cells with its shifts, since a loop moves one pattern along an array."""
        self._starts: list[np.ndarray] = []
        self._stops: list[np.ndarray] = []
        self._room = _UNMERGED_RUNS
        self._bitmap: np.ndarray | None = None

    def add(self, cells: Cells, shift: int, width: int) -> None:
        """Add the `width` cells that start at each of `cells + shift`."""
        if not isinstance(cells, np.ndarray):
            shift += cells
            cells = _ONE_CELL
        if pending := self._pending.get((id(cells), width)):
            pending[1].append(shift)
            if len(pending[1]) > _PENDING_SHIFTS:
                self._flush()
            return
        if len(self._pending) == _PENDING_PATTERNS:
            self._flush()
        self._pending[id(cells), width] = cells, [shift]

    def bitmap(self) -> np.ndarray:
        """A flag for each cell of the segment. Setting one adds the cell."""
        if self._bitmap is None:
            self._bitmap = np.zeros(self._size, bool)
        return self._bitmap

    def _flush(self) -> None:
        for (_, width), (cells, shifts) in self._pending.items():
            cells, distinct = cells.reshape(-1), set(shifts)
            if len(distinct) == 1:
                self._add_cells(cells + shifts[0] if shifts[0] else cells, width)
                continue
            both = _runs(np.sort(cells), width), _runs(np.array(sorted(distinct), np.int64), 1)
            few, many = sorted(both, key=lambda runs: len(runs[0]))
            for start, stop in zip(*few, strict=True):
                self._add_runs(many[0] + start, many[1] + (stop - 1))
        self._pending.clear()

    def _add_cells(self, cells: np.ndarray, width: int) -> None:
        """Scattered cells would each be a run, so they go in the bitmap."""
        if self._bitmap is None:
            starts, stops = _runs(cells, width)
            if len(starts) * 1000 <= max(self._size, 100_000):
                self._add_runs(starts, stops)
                return
        for part in range(width):
            self.bitmap()[part:][cells] = True

    def _add_runs(self, starts: np.ndarray, stops: np.ndarray) -> None:
        self._starts.append(starts)
        self._stops.append(stops)
        self._room -= len(starts) + _PIECE_RUNS
        if self._room < 0:
            self._merge()

    def _merge(self) -> None:
        starts, stops = np.sort(np.concatenate(self._starts)), np.sort(np.concatenate(self._stops))
        gaps = np.flatnonzero(starts[1:] > stops[:-1])
        self._starts = [np.concatenate([starts[:1], starts[gaps + 1]])]
        self._stops = [np.concatenate([stops[gaps], stops[-1:]])]
        self._room = len(gaps) + _UNMERGED_RUNS

    def runs(self) -> np.ndarray:
        """Sorted (start, stop) pairs that neither overlap nor touch."""
        self._flush()
        if self._bitmap is not None:
            edges = np.flatnonzero(np.diff(self._bitmap, prepend=False, append=False))
            self._add_runs(edges[::2], edges[1::2])
        if not self._starts:
            return np.empty((0, 2), np.int64)
        self._merge()
        return np.stack([self._starts[0], self._stops[0]], axis=1)


def _runs(cells: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the stretches in which `cells` go up with no gap."""
    # As unsigned numbers, steps backward are huge and so end a run too.
    ends = np.flatnonzero((cells[1:] - cells[:-1]).view(np.uint64) > width)
    starts = np.concatenate([cells[:1], cells[ends + 1]])
    return starts, np.concatenate([cells[ends], cells[-1:]]) + width
