"""Adds up requests, sectors, wavefronts and arithmetic, line by line."""

from collections import defaultdict

import numpy as np

from gpulab.lines import SourceLine
from gpulab.schedule.work import KernelWork
from gpulab.simt.runtime import traffic
from gpulab.simt.runtime.masks import ActiveMask
from gpulab.simt.runtime.memory import Buffer, Segment
from gpulab.simt.runtime.sites import OPERATIONS, Site, StatementCost

_UNMERGED_SECTORS = 1 << 20
_DIRECTIONS = {"load": [False], "store": [True], "atomic": [False, True], "cas": [False, True]}
"""Whether an access adds to the sectors written, or those read."""


class _Sectors:
    """Distinct sectors. Each stands for as many as did the warp that touched it first.

    So a table that every block reads counts once, and an array that they share out is scaled up.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        self._room = _UNMERGED_SECTORS
        self.singles: dict[int, float] = {}

    def add(self, sectors: np.ndarray, weights: np.ndarray) -> None:
        self._enter_singles()
        self._parts.append((sectors, weights))
        self._room -= len(sectors) + 64
        if self._room < 0:
            self.total()

    def _enter_singles(self) -> None:
        if singles := self.singles:
            self._parts.append((np.array(list(singles)), np.array(list(singles.values()))))
            singles.clear()

    def total(self) -> float:
        self._enter_singles()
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
        if lanes.alone and site.pieces == 1:
            self._access_alone(site, memory, cells.item(), lanes.warps * times)
            return
        weights = lanes.batch.warp_weights * times
        for request in traffic.requests(site, buffer, item, lanes, cells):
            cost = float((request.costs() * weights).sum())
            self._add(site, memory, lanes.warps * times, cost)
            if memory.space == "global":
                warps, sectors = request.sectors
                for written in _DIRECTIONS[site.kind]:
                    self._sectors[memory, written].add(sectors, weights[warps])

    def _access_alone(self, site: Site, memory: Segment, cell: int, weight: float) -> None:
        """One lane's request always costs one sector, wavefront or read."""
        self._add(site, memory, weight, weight)
        if memory.space == "global":
            sector = (cell * memory.cell_bytes + memory.address) // traffic.SECTOR_BYTES
            for written in _DIRECTIONS[site.kind]:
                self._sectors[memory, written].singles.setdefault(sector, weight)

    def _add(self, site: Site, memory: Segment, requests: float, cost: float) -> None:
        kind = "atomic" if site.kind == "cas" else site.kind
        name = "constant" if memory.space == "constant" else f"{memory.space}_{kind}"
        self._traffic[site.line, f"{name}_requests"] += requests
        self._traffic[site.line, f"{name}_{traffic.UNITS[memory.space]}"] += cost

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

    def work(self, blocks: int, block_threads: int, shared_bytes: int) -> KernelWork:
        counts = [pair for line in self.lines().values() for pair in line.items()]

        def total(start: str, end: str = "") -> float:
            return sum(n for name, n in counts if name.startswith(start) and name.endswith(end))

        return KernelWork(
            blocks,
            block_threads,
            shared_bytes,
            memory_bytes=self._memory_bytes(),
            global_requests=total("global", "requests"),
            global_sectors=total("global", "sectors"),
            shared_wavefronts=total("shared", "wavefronts"),
            constant_reads=total("constant_reads"),
            **{name: total(name) for name in OPERATIONS},
        )

    def _memory_bytes(self) -> float:
        """Distinct bytes read plus distinct bytes written, in whole sectors."""
        total = 0.0
        for (memory, _), sectors in self._sectors.items():
            end = memory.address % traffic.SECTOR_BYTES + memory.nbytes
            total += min(sectors.total(), -(-end // traffic.SECTOR_BYTES))
        return total * traffic.SECTOR_BYTES
