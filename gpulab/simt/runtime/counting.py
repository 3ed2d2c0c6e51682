"""Adds up requests, sectors, wavefronts and arithmetic, line by line."""

from collections import defaultdict

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.runtime import traffic
from gpulab.simt.runtime.masks import ActiveMask
from gpulab.simt.runtime.memory import Buffer, Segment
from gpulab.simt.runtime.sites import OPERATIONS, Site, StatementCost

_UNMERGED_SECTORS = 1 << 20


class _Sectors:
    """Distinct sectors. Each stands for as many as did the warp that touched it first.

    So a table that every block reads counts once, and an array that they share out is scaled up.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        self._room = _UNMERGED_SECTORS

    def add(self, sectors: np.ndarray, weights: np.ndarray) -> None:
        self._parts.append((sectors, weights))
        self._room -= len(sectors) + 64
        if self._room < 0:
            self.total()

    def total(self) -> float:
        sectors, weights = (np.concatenate(part) for part in zip(*self._parts, strict=True))
        sectors, first = np.unique(sectors, return_index=True)
        self._parts = [(sectors, weights[first])]
        self._room = len(sectors) + _UNMERGED_SECTORS
        return float(weights[first].sum())


class Counters:
    """The totals of the statements and accesses in the batches that are counted."""

    def __init__(self) -> None:
        self.statements: dict[StatementCost, float] = defaultdict(float)
        """How many warps ran each."""
        self._traffic: dict[tuple[SourceLine, str], float] = defaultdict(float)
        self._sectors: dict[tuple[Segment, bool], _Sectors] = defaultdict(_Sectors)

    def access(
        self,
        site: Site,
        buffer: Buffer,
        item: np.dtype,
        lanes: ActiveMask,
        cells: np.ndarray,
        times: float,
    ) -> None:
        memory = buffer.memory
        weights = lanes.batch.warp_weights * times
        for request in traffic.requests(site, buffer, item, lanes, cells):
            name = "constant" if memory.space == "constant" else f"{memory.space}_{request.kind}"
            cost = float((request.costs() * weights).sum())
            self._traffic[site.line, f"{name}_requests"] += lanes.warps * times
            self._traffic[site.line, f"{name}_{traffic.UNITS[memory.space]}"] += cost
            if memory.space == "global":
                warps, sectors = request.sectors
                for written in {"load": [False], "store": [True]}.get(site.kind, [False, True]):
                    self._sectors[memory, written].add(sectors, weights[warps])

    def lines(self) -> dict[SourceLine, dict[str, float]]:
        """The counts of each line that has any."""
        lines: dict[SourceLine, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for (line, name), count in self._traffic.items():
            lines[line][name] = count
        for cost, warps in self.statements.items():
            for name in OPERATIONS:
                if getattr(cost, name):
                    lines[cost.line][name] += getattr(cost, name) * warps
        return lines

    def memory_bytes(self) -> float:
        """Distinct bytes read plus distinct bytes written, in whole sectors."""
        total = 0.0
        for (memory, _), sectors in self._sectors.items():
            end = memory.address % traffic.SECTOR_BYTES + memory.nbytes
            total += min(sectors.total(), -(-end // traffic.SECTOR_BYTES))
        return total * traffic.SECTOR_BYTES
