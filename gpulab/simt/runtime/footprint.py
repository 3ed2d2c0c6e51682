"""The set of cells that a launch touches, kept as runs so that a dense sweep costs little."""

import numpy as np

from gpulab.simt.runtime.masks import Numbers, varies

_UNMERGED_RUNS = 1 << 18
_PIECE_RUNS = 64
"""A piece has an overhead of its own, however few runs are in it."""


class Footprint:
    """A growing set of cells."""

    def __init__(self) -> None:
        self._starts: list[np.ndarray] = []
        self._stops: list[np.ndarray] = []
        self._singles: set[tuple[int, int]] = set()
        self._room = _UNMERGED_RUNS

    def add(self, cells: Numbers, width: int) -> None:
        """Add the `width` cells that start at each of `cells`."""
        if not varies(cells):
            self._singles.add((int(cells), int(cells) + width))
            return
        cells = cells.reshape(-1)
        # As unsigned numbers, steps backward are huge and so end a run too.
        ends = np.flatnonzero((cells[1:] - cells[:-1]).view(np.uint64) > width)
        self._starts += cells[:1].copy(), cells[ends + 1]
        self._stops += cells[ends] + width, cells[-1:] + width
        self._room -= len(ends) + _PIECE_RUNS
        if self._room < 0:
            runs = self.runs()
            self._starts, self._stops = [runs[:, 0]], [runs[:, 1]]
            self._room = len(runs) + _UNMERGED_RUNS

    def runs(self) -> np.ndarray:
        """Sorted (start, stop) pairs that neither overlap nor touch."""
        if not self._starts and not self._singles:
            return np.empty((0, 2), np.int64)
        singles = np.array(list(self._singles), np.int64).reshape(-1, 2)
        starts = np.sort(np.concatenate([singles[:, 0], *self._starts]))
        stops = np.sort(np.concatenate([singles[:, 1], *self._stops]))
        gaps = np.flatnonzero(starts[1:] > stops[:-1])
        firsts = np.concatenate([starts[:1], starts[gaps + 1]])
        return np.stack([firsts, np.concatenate([stops[gaps], stops[-1:]])], axis=1)
