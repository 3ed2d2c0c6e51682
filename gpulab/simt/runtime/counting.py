"""Adds up requests, sectors, wavefronts and arithmetic, line by line."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from gpulab.lines import SourceLine
from gpulab.schedule.work import KernelWork, Scatter
from gpulab.simt.runtime import locality, requests, traffic
from gpulab.simt.runtime.limits import RESIDENT_THREADS, WARP_THREADS
from gpulab.simt.runtime.locality import SECTOR_BITS
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import Buffer, Segment
from gpulab.simt.runtime.sector_set import SectorSet
from gpulab.simt.runtime.sites import INSTRUCTIONS, OPERATIONS, Dependence, Site, StatementCost
from gpulab.simt.runtime.traffic import SECTOR_BYTES

_DIRECTIONS = {"load": [False], "store": [True], "atomic": [False, True], "cas": [False, True]}
"""Whether an access adds to the sectors written, or those read."""
_WORK = {field.name for field in fields(KernelWork)}

_Key = tuple[SourceLine, str, float]
"""A line, the name of a count, and for a `Scatter` its spread. Other counts have 0 there."""


class Counters:
    """The totals of the statements and accesses in the batches that are counted."""

    def __init__(self) -> None:
        self.statements: dict[StatementCost, float] = defaultdict(float)
        """How many warps ran each."""
        self.guessed_loops = False
        self._threads: dict[StatementCost, float] = defaultdict(float)
        self._counts: dict[_Key, float] = defaultdict(float)
        self._sectors: dict[tuple[Segment, bool], SectorSet[_Key]] = defaultdict(SectorSet)
        self._block_loads: dict[Segment, SectorSet[_Key]] = defaultdict(SectorSet)
        """A block's first load of a sector comes from the L2 cache, and the rest from its L1."""
        self._read_unbacked = self._guessed_addresses = False
        self._busy: dict[BlockBatch, np.ndarray] = {}
        """Whether each warp of the latest batch has touched memory."""
        self._busy_warps = 0.0

    def statement(self, cost: StatementCost, lanes: ActiveMask, times: float) -> None:
        self.statements[cost] += lanes.warps * times
        self._threads[cost] += lanes.threads * times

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
        self._guessed_addresses |= self._read_unbacked and site.dependence == Dependence.MEMORY
        self._read_unbacked |= memory.data is None
        self._note_busy(lanes)
        if lanes.alone and site.pieces == 1:
            self._access_alone(site, memory, cells.item(), lanes, lanes.warps * times)
            return
        for cost in requests.costs(site, buffer, item, lanes, cells):
            self._add(site, memory, lanes.warps * times, cost.units * times)
            for name, count in cost.counts.items():
                self._counts[site.line, name, 0] += count * times
            if memory.space == "global":
                self._add_sectors(site, memory, cost, cost.weights * times)

    def _add_sectors(
        self, site: Site, memory: Segment, cost: requests.RequestCost, weights: np.ndarray
    ) -> None:
        key = site.line, "gathered_bytes" if cost.spread else "memory_bytes", 0.0
        for written in _DIRECTIONS[site.kind]:
            self._sectors[memory, written].add(cost.sectors, weights, key)
        if site.kind == "load":
            key = site.line, "gathers" if cost.spread else "l2_load_sectors", cost.spread
            self._block_loads[memory].add(cost.blocks << SECTOR_BITS | cost.sectors, weights, key)

    def _note_busy(self, lanes: ActiveMask) -> None:
        batch = lanes.batch
        if batch not in self._busy:
            self._busy = {batch: np.zeros(len(batch.warp_weights), bool)}
        if not (busy := self._busy[batch]).all():
            self._busy_warps += float(batch.warp_weights @ (~busy & (lanes.per_warp > 0)))
            busy |= lanes.per_warp > 0

    def _access_alone(
        self, site: Site, memory: Segment, cell: int, lanes: ActiveMask, weight: float
    ) -> None:
        """One lane's request always costs one sector, wavefront or read."""
        self._add(site, memory, weight, weight)
        if memory.space == "global":
            sector = (cell * memory.cell_bytes + memory.address) // SECTOR_BYTES
            for written in _DIRECTIONS[site.kind]:
                self._sectors[memory, written].add_one(
                    sector, weight, (site.line, "memory_bytes", 0)
                )
            if site.kind == "load":
                sector |= int(lanes.batch.blocks[lanes.rows[0]]) << SECTOR_BITS
                self._block_loads[memory].add_one(sector, weight, (site.line, "l2_load_sectors", 0))

    def spill(self, site: Site, lanes: ActiveMask, places: np.ndarray, times: float) -> None:
        """Count an access to a local array that data indexes, and that registers so cannot hold.

        A cache line holds one place of all 32 lanes, and stores go through to the L2 cache.
        """
        weights = lanes.batch.warp_weights * times * site.pieces
        by_warp = lanes.by_warp(places, traffic.ABSENT)
        warps, _ = traffic.distinct(by_warp)
        self._counts[site.line, "l1_replays", 0] += float(weights[warps].sum())
        if site.kind == "store":
            quarters, _ = traffic.distinct(by_warp.reshape(-1, WARP_THREADS // 4))
            sectors = float(weights[quarters // 4].sum())
            self._counts[site.line, "partial_store_sectors", 0] += sectors

    def atomic(
        self,
        site: Site,
        buffer: Buffer,
        item: np.dtype,
        lanes: ActiveMask,
        cells: np.ndarray,
        times: float,
        *,
        uniform: bool,
    ) -> None:
        """Count its contention. `uniform` says that its address is the same in every lane."""
        memory, kind = buffer.memory, "float" if item.kind == "f" else "integer"
        if lanes.alone:
            passes, spread = lanes.warps, float(max(memory.nbytes, SECTOR_BYTES))
        else:
            request = next(traffic.requests(site, buffer, item, lanes, cells))
            # A compiler combines a warp's integer atomics if it sees that they have one address.
            combined = uniform and kind == "integer" and site.kind == "atomic"
            passes = lanes.warps
            if not combined:
                passes = float(locality.atomic_passes(request) @ lanes.batch.warp_weights)
            warps, sectors = request.sectors
            blocks, running = warps // lanes.batch.block_warps, 1.0
            if len(sectors) < lanes.count / 2:
                # If blocks have parts of their own, only those of the running blocks are in use.
                running = RESIDENT_THREADS / (math.prod(lanes.batch.grid) * lanes.batch.threads)
            spread = locality.spread_bytes(sectors, blocks, memory.nbytes, min(running, 1))
        if memory.space == "shared":
            self._counts[site.line, f"shared_{kind}_atomics", 0] += passes * times
        else:
            self._counts[site.line, f"{kind}_atomics", spread] += passes * times

    def _add(self, site: Site, memory: Segment, count: float, cost: float) -> None:
        kind = "atomic" if site.kind == "cas" else site.kind
        name = "constant" if memory.space == "constant" else f"{memory.space}_{kind}"
        self._counts[site.line, f"{name}_requests", 0] += count
        self._counts[site.line, f"{name}_{traffic.UNITS[memory.space]}", 0] += cost

    def lines(self) -> dict[SourceLine, dict[str, float]]:
        """The requests of each line that makes any, and their costs."""
        lines: dict[SourceLine, dict[str, float]] = defaultdict(dict)
        for (line, name, _), count in self._counts.items():
            lines[line][name] = count
        return lines

    def work(self, blocks: int, block_threads: int, shared_bytes: int) -> KernelWork:
        idle = blocks * -(-block_threads // WARP_THREADS) - self._busy_warps
        empty = KernelWork(blocks, block_threads, shared_bytes, idle_warps=max(round(idle), 0))
        return self._work(empty, self._all_counts(), self.statements)

    def work_by_line(
        self, blocks: int, block_threads: int, shared_bytes: int
    ) -> dict[SourceLine, KernelWork]:
        """Each line's part of `work`. A sector belongs to the line that touched it first."""
        empty, counts = KernelWork(blocks, block_threads, shared_bytes), self._all_counts()
        return {
            line: self._work(
                empty,
                [pair for pair in counts if pair[0][0] == line],
                [cost for cost in self.statements if cost.line == line],
            )
            for line in dict.fromkeys(key[0] for key, _ in counts)
        }

    def _all_counts(self) -> list[tuple[_Key, float]]:
        counts = list(self._counts.items())
        for cost, warps in self.statements.items():
            counts += [((cost.line, name, 0), getattr(cost, name) * warps) for name in OPERATIONS]
        for loads in self._block_loads.values():
            counts += loads.totals().items()
        for (memory, _), sectors in self._sectors.items():
            totals, end = sectors.totals(), memory.address % SECTOR_BYTES + memory.nbytes
            # A sample that is scaled up can come to more than the array holds.
            scale = SECTOR_BYTES * min(1, -(-end // SECTOR_BYTES) / sum(totals.values()))
            for (line, name, _), count in totals.items():
                counts += [((line, each, 0), count * scale) for each in {name, "memory_bytes"}]
        return counts

    def _work(
        self, empty: KernelWork, counts: list[tuple[_Key, float]], costs: Iterable[StatementCost]
    ) -> KernelWork:
        totals: dict[str, Any] = defaultdict(float)
        scatters: dict[str, dict[float, float]] = defaultdict(lambda: defaultdict(float))
        for (_, name, spread), count in counts:
            if spread:
                scatters[name][spread] += count
            elif name in _WORK:
                totals[name] += count
            else:  # such as global_load_sectors, which is part of global_sectors
                space, _, unit = name.split("_")
                totals[f"{space}_{unit}"] += count
        for name, amounts in scatters.items():
            totals[name] = tuple(Scatter(*pair) for pair in sorted(amounts.items()))
        sizes = {cost: max(sum(getattr(cost, name) for name in INSTRUCTIONS), 1) for cost in costs}
        if warps := sum(size * self.statements[cost] for cost, size in sizes.items()):
            threads = sum(size * self._threads[cost] for cost, size in sizes.items())
            totals["active_lanes"] = threads / warps
        totals["memory_bytes"] = round(totals["memory_bytes"], 3)
        guessed = self.guessed_loops or self._guessed_addresses
        return replace(empty, **totals, guessed=guessed)
