"""Adds up requests, sectors, wavefronts and arithmetic, line by line."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpulab.lines import SourceLine
from gpulab.schedule.work import KernelWork
from gpulab.simt.runtime import local_memory, requests, traffic
from gpulab.simt.runtime.balance import WarpTotals
from gpulab.simt.runtime.contention import Contention
from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import BANK_BYTES, Address, Buffer, Segment
from gpulab.simt.runtime.promotion import RegisterPromotion
from gpulab.simt.runtime.requests import RequestCost
from gpulab.simt.runtime.sites import OPERATIONS, Dependence, Site, StatementCost
from gpulab.simt.runtime.stores import Stores
from gpulab.simt.runtime.tallies import Key, Tally, add_up
from gpulab.simt.runtime.working_set import WorkingSet

_UNEVEN = 1.5
_operations = operator.attrgetter(*OPERATIONS)


class Counters:
    """The totals of the statements and accesses in the batches that are counted."""

    def __init__(self) -> None:
        self.statements: dict[StatementCost, float] = defaultdict(float)
        """How many warps ran each."""
        self.guessed_loops = False
        self._threads: dict[StatementCost, float] = defaultdict(float)
        self._counts: dict[Key, float] = defaultdict(float)
        self._working_set = WorkingSet()
        self._dropped: set[tuple[Segment, int]] = set()
        """The first lane's cell, in each store that a dry run did not make."""
        self._read_unbacked = self._guessed_addresses = False
        self._tested: set[Segment] = set()
        self._feeds_back = False
        self._busy: dict[BlockBatch, np.ndarray] = {}
        """Whether each warp of the latest batch has touched memory."""
        self._busy_warps = 0.0
        self._turns: dict[Site, float] = defaultdict(float)
        """The requests of each load that is not coalesced."""
        self._promotion = RegisterPromotion()
        self._stores = Stores()
        self._atomics: dict[Site, Contention] = {}
        self._local_bytes: dict[BlockBatch, dict[int, int]] = defaultdict(dict)
        """How far into each local array, by its `id`, a thread has gone."""
        self._constant_cells: dict[Segment, tuple[int, int]] = {}
        """The first and last of each constant array that orderly requests have read."""
        self._instructions, self._stalls = WarpTotals(), WarpTotals()
        self.issued = self.missed = 0.0
        """The instructions counted so far, and those that `trends` finds the samples to lack."""

    def statement(self, cost: StatementCost, lanes: ActiveMask, times: float) -> None:
        self.statements[cost] += lanes.warps * times
        self._threads[cost] += lanes.threads * times
        self.issued += cost.issued_ops * lanes.warps * times
        self._instructions.add(lanes, cost.issued_ops * times)
        self._stalls.add(lanes, (cost.stalls + cost.atomic_stalls) * times)
        if cost.barriers:
            self._promotion.barrier()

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
        self._note_guesses(site, memory, cells.item(0))
        self._note_feedback(site, memory, times)
        self._note_busy(lanes)
        held = memory.space == "global" and self._promotion.holds(site, memory, lanes.batch, cells)
        made = 0 if held and site.share == 1 else site.share * times
        if saved := (times - made) * (memory.space == "global"):
            self._counts[site.line, "held_requests", 0] += lanes.warps * site.pieces * saved
        if lanes.alone and site.pieces == 1:
            self._access_alone(site, memory, cells.item(), lanes, lanes.warps * times)
            return
        for cost in requests.costs(site, buffer, item, lanes, cells):
            self._add(site, memory, lanes.warps * times, cost.units * times)
            if memory.space == "global":
                counts = self._global_counts(site, memory, cost, lanes, made)
                self._working_set.add(site, memory, cost, lanes.warps, times)
            else:
                counts, unit = cost.counts, traffic.UNITS[memory.space]
                self._counts[site.line, f"held_{unit}", 0] += cost.units * (times - made)
                if cost.spread:
                    self._counts[site.line, "constant_gathers", cost.spread] += cost.units * made
                elif memory.space == "constant" and made:
                    self._note_constant(memory, cells)
            for name, count in counts.items():
                self._counts[site.line, name, 0] += count * made

    def _global_counts(
        self, site: Site, memory: Segment, cost: RequestCost, lanes: ActiveMask, made: float
    ) -> dict[str, float]:
        """Those for each of the times that the request is `made`."""
        if site.kind == "store":
            if cost.spread:
                self._counts[site.line, "scatters", cost.spread] += cost.units * made
            return self._stores.store(site, memory, cost, lanes, made)
        if made:
            self._stores.load(memory)
        self._note_scattered(site, memory, cost, lanes, made)
        return cost.counts

    def _note_constant(self, memory: Segment, cells: np.ndarray) -> None:
        first, last = self._constant_cells.get(memory, (cells.item(0),) * 2)
        self._constant_cells[memory] = min(first, int(cells.min())), max(last, int(cells.max()))

    def _note_scattered(
        self, site: Site, memory: Segment, cost: RequestCost, lanes: ActiveMask, times: float
    ) -> None:
        if cost.scattered_lines:
            key = site.line, "scattered_lines", cost.spread or memory.nbytes
            self._counts[key] += cost.scattered_lines * times
            self._turns[site] += lanes.warps * times

    def texture(self, site: Site, taps: Sequence[Address], lanes: ActiveMask, times: float) -> None:
        """Count a fetch, which reads a texel at each of `taps`."""
        memory = taps[0].buffer.memory
        self._note_guesses(site, memory, 0)
        self._note_busy(lanes)
        for tap in taps:
            for cost in requests.costs(
                site, tap.buffer, tap.item, lanes, lanes.per_lane(tap.cells)
            ):
                self._working_set.add(site, memory, cost, lanes.warps, times)
                self._note_scattered(site, memory, cost, lanes, times / len(taps))
        addresses = lanes.per_lane(taps[0].cells) * memory.cell_bytes + memory.address
        weights = lanes.batch.warp_weights
        passes = traffic.texture_passes(lanes.by_warp(addresses, traffic.ABSENT), len(taps) > 1)
        self._counts[site.line, "texture_passes", 0] += float(passes @ weights) * times

    def _note_guesses(self, site: Site, memory: Segment, cell: int) -> None:
        self._guessed_addresses |= self._read_unbacked and site.dependence == Dependence.MEMORY
        self._guessed_addresses |= memory.drops_writes and site.kind == "cas"
        stale = site.kind == "load" and (memory, cell) in self._dropped
        self._read_unbacked |= memory.data is None or stale
        if memory.drops_writes and site.kind == "store":
            self._dropped.add((memory, cell))

    def _note_feedback(self, site: Site, memory: Segment, times: float) -> None:
        """Whether a turn that stands for later ones stores to an array that it has tested."""
        if times > 1 and site.guard:
            self._tested.add(memory)
        elif times > 1 and site.kind == "store":
            self._feeds_back |= memory in self._tested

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
            block = int(lanes.batch.blocks[lanes.rows[0]])
            self._working_set.add_one(site, memory, cell, block, weight)

    def local(self, site: Site, address: Address, lanes: ActiveMask, times: float) -> None:
        """Count an access to a local array that registers cannot hold."""
        memory, nbytes = address.buffer.memory, address.item.itemsize
        cells = lanes.per_lane(address.absolute() - lanes.compress(address.buffer.origin))
        places = cells * memory.cell_bytes
        words = max(nbytes // BANK_BYTES, 1) * bool(site.pieces) * site.share
        found = local_memory.counts(lanes, places // BANK_BYTES, store=site.kind == "store")
        for name, count in found.items():
            self._counts[site.line, name, 0] += count * words * times
        used = self._local_bytes[lanes.batch]
        used[id(memory)] = max(used.get(id(memory), 0), int(places.max()) + nbytes)

    def atomic(
        self,
        site: Site,
        buffer: Buffer,
        item: np.dtype,
        lanes: ActiveMask,
        cells: np.ndarray,
        times: float,
    ) -> None:
        """Count its contention."""
        if site not in self._atomics:
            self._atomics[site] = Contention(site)
        self._atomics[site].add(buffer, item, lanes, cells, times)

    def _add(self, site: Site, memory: Segment, count: float, cost: float) -> None:
        kind = "atomic" if site.kind == "cas" else site.kind
        name = "constant" if memory.space == "constant" else f"{memory.space}_{kind}"
        self._counts[site.line, f"{name}_requests", 0] += count
        self._counts[site.line, f"{name}_{traffic.UNITS[memory.space]}", 0] += cost

    def is_uneven(self, blocks: int) -> bool:
        """Whether some of the grid's blocks do far more than most."""
        return self._instructions.imbalance(blocks).busiest_block > _UNEVEN

    def lines(self) -> dict[SourceLine, dict[str, float]]:
        """The requests of each line that makes any, and their costs."""
        lines: dict[SourceLine, dict[str, float]] = defaultdict(dict)
        for (line, name, _), count in self._counts.items():
            lines[line][name] = count
        return lines

    def work(self, blocks: int, block_threads: int, shared_bytes: int) -> KernelWork:
        idle = blocks * -(-block_threads // WARP_THREADS) - self._busy_warps
        return KernelWork(
            blocks,
            block_threads,
            shared_bytes,
            **self._totals(self._all_counts(), self.statements),
            idle_warps=max(round(idle), 0),
            local_bytes=max((sum(used.values()) for used in self._local_bytes.values()), default=0),
            feeds_back=self._feeds_back,
            constant_bytes=sum(
                (last - first + 1) * memory.cell_bytes
                for memory, (first, last) in self._constant_cells.items()
            ),
            instruction_imbalance=self._instructions.imbalance(blocks),
            stall_imbalance=self._stalls.imbalance(blocks),
        )

    def work_by_line(
        self, blocks: int, block_threads: int, shared_bytes: int
    ) -> dict[SourceLine, KernelWork]:
        """Each line's part of `work`. A sector belongs to the line that touched it first."""
        counts, found = self._all_counts(), {}
        for line in dict.fromkeys(key[0] for key, _ in counts):
            totals = self._totals(
                [pair for pair in counts if pair[0][0] == line],
                [cost for cost in self.statements if cost.line == line],
            )
            found[line] = KernelWork(blocks, block_threads, shared_bytes, **totals)
        return found

    def _all_counts(self) -> list[Tally]:
        counts = list(self._counts.items())
        for at, contention in self._atomics.items():
            for name, count, spread, turns in contention.totals():
                counts.append(((at.line, name, spread and (spread, turns)), count))
        for cost, warps in self.statements.items():
            each = zip(OPERATIONS, _operations(cost), strict=True)
            counts += [((cost.line, name, 0), count * warps) for name, count in each if count]
        if site := max(self._turns, key=self._turns.__getitem__, default=None):
            counts.append(((site.line, "scattered_turns", 0), self._turns[site]))
        return [*counts, *self._stores.contended(), *self._working_set.tallies(self._stores)]

    def _totals(self, counts: list[Tally], costs: Iterable[StatementCost]) -> dict[str, Any]:
        totals, sizes = add_up(counts), {cost: max(cost.issued_ops, 1) for cost in costs}
        if warps := sum(size * self.statements[cost] for cost, size in sizes.items()):
            threads = sum(size * self._threads[cost] for cost, size in sizes.items())
            totals["active_lanes"] = threads / warps
        guessed = self.guessed_loops or self._guessed_addresses
        return totals | {"guessed": guessed, "trend": 1 + self.missed / max(self.issued, 1)}
