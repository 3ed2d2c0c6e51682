"""Finds the global accesses of a loop that a compiler would turn into uses of a register."""

import numpy as np

from gpulab.simt.runtime.masks import BlockBatch
from gpulab.simt.runtime.memory import Segment
from gpulab.simt.runtime.sites import Site


class RegisterPromotion:
    """An access is held in a register if it repeats, and nothing between could be to its item.

    For all that the compiler knows, any two arrays overlap.
    """

    def __init__(self) -> None:
        self._latest: dict[Site, tuple[BlockBatch, np.ndarray, int]] = {}
        self._clock = self._loaded = self._clobbered = 0
        """The present access; the latest real load; the latest barrier or store to a new place."""
        self._stored: dict[Segment, int] = {}

    def barrier(self) -> None:
        self._clobbered = self._clock + 1

    def holds(self, site: Site, memory: Segment, batch: BlockBatch, cells: np.ndarray) -> bool:
        """Note an access, and say whether it needs no request."""
        self._clock += 1
        earlier_batch, earlier, then = self._latest.get(site, (None, cells, 0))
        self._latest[site] = batch, cells, self._clock
        repeats = (
            earlier_batch is batch
            and site.computed_address
            and earlier[0] == cells[0]
            and np.array_equal(earlier, cells)
        )
        held = repeats and self._clobbered <= then
        if site.kind == "load":
            held = held and all(at < then for other, at in self._stored.items() if other != memory)
            self._loaded = self._loaded if held else self._clock
            return held
        self._stored[memory] = self._clock
        if not repeats or site.kind != "store":
            self._clobbered = self._clock
        return held and site.kind == "store" and self._loaded < then
