"""The distinct sectors that a launch touches."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

_UNMERGED_SECTORS = 1 << 20

_Tag = TypeVar("_Tag", bound=Hashable)


class SectorSet(Generic[_Tag]):
    """Each sector keeps the weight and the tag of the warp that touched it first.

    So a table that every block reads counts once, and an array that they share out is scaled up.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._merged: tuple[np.ndarray, ...] | None = None
        self._singles: dict[int, tuple[float, int]] = {}
        self._tags: dict[_Tag, int] = {}
        self._room = _UNMERGED_SECTORS

    def add(self, sectors: np.ndarray, weights: np.ndarray, tag: _Tag) -> None:
        self._enter_singles()
        number = self._tags.setdefault(tag, len(self._tags))
        self._parts.append((sectors, weights, np.full(len(sectors), number, np.int32)))
        self._room -= len(sectors) + 64
        if self._room < 0:
            self._merge()

    def add_one(self, sector: int, weight: float, tag: _Tag) -> None:
        if sector not in self._singles:
            self._singles[sector] = weight, self._tags.setdefault(tag, len(self._tags))

    def totals(self) -> dict[_Tag, float]:
        """The weight of the sectors that have each tag."""
        self._merge()
        _, weights, numbers = self._parts[0]
        sums = np.bincount(numbers, weights, len(self._tags))
        return dict(zip(self._tags, sums.tolist(), strict=True))

    def lone(self, tag: _Tag) -> float:
        """The weight of the sectors with this tag whose neighbour in a 64-byte pair is not here."""
        self._merge()
        sectors, weights, numbers = self._parts[0]
        paired = np.diff(sectors >> 1, prepend=-1, append=-1) == 0
        return float(weights @ (~paired[1:] & ~paired[:-1] & (numbers == self._tags[tag])))

    def _enter_singles(self) -> None:
        if singles := self._singles:
            weights, numbers = map(np.array, zip(*singles.values(), strict=True))
            self._parts.append((np.array(list(singles)), weights, numbers))
            singles.clear()

    def _merge(self) -> None:
        self._enter_singles()
        if self._merged is self._parts[-1]:
            return
        sectors, weights, numbers = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(sectors, kind="stable")
        first = order[np.flatnonzero(np.diff(sectors[order], prepend=-1))]
        self._parts = [(sectors[first], weights[first], numbers[first])]
        self._merged = self._parts[0]
        self._room = len(first) + _UNMERGED_SECTORS
