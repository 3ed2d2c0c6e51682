"""Finds two threads that touch one cell with nothing to order them.

Lockstep makes every thread seem to wait at every line, so a missing barrier never shows in the
result. Instead each access leaves a stamp, its serial number and its lane, in a shadow of the
memory, and each later access asks whether anything orders it after the stamps that it finds.
"""

from dataclasses import dataclass, field

import numpy as np

from gpulab.errors import KernelError, RaceError
from gpulab.simt.runtime.masks import ActiveMask, BlockBatch
from gpulab.simt.runtime.memory import AccessKind, Segment
from gpulab.simt.runtime.ordering import OTHER_BLOCK, Ordering
from gpulab.simt.runtime.sites import Site

# A compare-and-swap loop starts from a plain read on purpose, and is right whatever that gives.
_CONFLICTS: dict[AccessKind, tuple[AccessKind, ...]] = {
    "load": ("store", "atomic"),
    "store": ("store", "load", "atomic", "cas"),
    "atomic": ("store", "load"),
    "cas": ("store",),
}
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "cas": "updates"}
_MOST_WAITING = 64


@dataclass(slots=True)
class _Shadow:
    """The accesses of one kind to one memory.

    Many threads may read a cell. Two stamps stand for them all: the latest, and the one that is
    hardest to order with it. Whatever is ordered after both is ordered after the rest.
    """

    latest: np.ndarray | None = None
    rival: np.ndarray | None = None
    waiting: list[tuple[np.ndarray, ActiveMask, int]] = field(default_factory=list)
    """Accesses not yet entered. In shared memory, a barrier mostly makes that needless."""
    newest: int = 0


class AccessFault(Exception):
    """A fault at one entry of an access. The caller knows which item that is."""

    def __init__(self, entry: int, error: type[KernelError | RaceError], message: str) -> None:
        self.entry, self.error, self.message = entry, error, message


class ThreadRaceChecker:
    """The shadows of one launch."""

    def __init__(self, most_lanes: int) -> None:
        self.order = Ordering(most_lanes)
        self._shadows: dict[tuple[Segment, AccessKind], _Shadow] = {}
        self._type: type[np.integer] = np.uint32

    def begin(self, batch: BlockBatch) -> None:
        self._shadows = {k: v for k, v in self._shadows.items() if k[0].space == "global"}
        for (memory, _), shadow in self._shadows.items():
            self._enter(memory, shadow)
        self.order.begin(batch)

    def barrier(self, blocks: np.ndarray) -> None:
        self.order.barrier(blocks)
        if blocks.all():
            for (memory, _), shadow in self._shadows.items():
                if memory.space == "shared":
                    shadow.waiting.clear()

    def check(self, memory: Segment, site: Site, lanes: ActiveMask, cells: np.ndarray) -> None:
        """Raise `AccessFault` if this access conflicts with an earlier one, or with itself."""
        first = self.order.stamp(site)
        if first >> 32 and self._type is np.uint32:
            self._widen()
        if memory.space == "shared" and site.kind != "store":
            self._check_written(memory, site, lanes, cells)
        rivals = [kind for kind in _CONFLICTS[site.kind] if kind in memory.kinds]
        settled = self.order.settled(memory.space)
        for kind in rivals:
            shadow = self._shadows.get((memory, kind))
            if shadow and shadow.newest >= settled:
                self._enter(memory, shadow)
                for stamps in (shadow.latest, shadow.rival):
                    if stamps is not None:
                        self._compare(memory, site, lanes, stamps[cells])
        if rivals:
            self._remember(memory, site, lanes, cells, first)

    def _widen(self) -> None:
        """Stamps start as 32 bits, which halves the shadows of all but the longest launches."""
        self._type = np.int64
        for shadow in self._shadows.values():
            shadow.latest, shadow.rival = (
                None if stamps is None else stamps.astype(np.int64)
                for stamps in (shadow.latest, shadow.rival)
            )

    def _remember(
        self, memory: Segment, site: Site, lanes: ActiveMask, cells: np.ndarray, first: int
    ) -> None:
        shadow = self._shadows.setdefault((memory, site.kind), _Shadow())
        shadow.newest = first
        if site.kind != "store":
            shadow.waiting.append((cells, lanes, first))
            if len(shadow.waiting) > _MOST_WAITING:
                self._enter(memory, shadow)
            return
        if shadow.latest is None:
            shadow.latest = np.zeros(memory.cells, self._type)
        shadow.latest[cells] = stamps = self._stamps(lanes, first)
        winners = shadow.latest[cells]
        if (lost := winners != stamps).any():
            entry = int(lost.argmax())
            raise self._race(memory, site, lanes, entry, int(winners[entry]))

    def _stamps(self, lanes: ActiveMask, first: int) -> np.ndarray:
        return lanes.numbers.astype(self._type) + self._type(first)

    def _enter(self, memory: Segment, shadow: _Shadow) -> None:
        for cells, lanes, first in shadow.waiting:
            if shadow.latest is None:
                shadow.latest = np.zeros(memory.cells, self._type)
            earlier = shadow.latest[cells]
            shadow.latest[cells] = stamps = self._stamps(lanes, first)
            winners = shadow.latest[cells]
            for displaced in (earlier, stamps):
                if (gone := (displaced != winners) & (displaced != 0)).any():
                    self._keep_rivals(memory, shadow, cells[gone], displaced[gone], winners[gone])
        shadow.waiting.clear()

    def _keep_rivals(
        self,
        memory: Segment,
        shadow: _Shadow,
        cells: np.ndarray,
        displaced: np.ndarray,
        winners: np.ndarray,
    ) -> None:
        lanes = self.order.lane(winners)
        distance = self.order.distance(displaced, lanes)
        if not distance.any():
            return
        if shadow.rival is None:
            shadow.rival = np.zeros(memory.cells, self._type)
        distance[distance < self.order.distance(shadow.rival[cells], lanes)] = 0
        for level in range(1, OTHER_BLOCK + 1):
            chosen = distance == level
            shadow.rival[cells[chosen]] = displaced[chosen]

    def _compare(self, memory: Segment, site: Site, lanes: ActiveMask, found: np.ndarray) -> None:
        if self.order.plainly_ordered(found, lanes.numbers, memory.space):
            return
        distance = self.order.distance(found, lanes.numbers)
        if distance.any():
            entry = int(distance.argmax())
            raise self._race(memory, site, lanes, entry, int(found[entry]))

    def _check_written(
        self, memory: Segment, site: Site, lanes: ActiveMask, cells: np.ndarray
    ) -> None:
        stores = self._shadows.get((memory, "store"))
        found = stores.latest[cells] if stores and stores.latest is not None else np.zeros(1)
        if not found.all():
            entry = int(found.argmin())
            raise AccessFault(
                entry,
                KernelError,
                f"{lanes.name(entry)} {_VERBS[site.kind]} {{item}} in shared memory, which no "
                "thread of its block has written. Shared memory starts with whatever was left in "
                "it. Write every item that will be read, with 0 if there is no data for it, and "
                f"then call cuda.syncthreads().\n  {site.line}",
            )

    def _race(
        self, memory: Segment, site: Site, lanes: ActiveMask, entry: int, stamp: int
    ) -> AccessFault:
        other, thread, same_block = self.order.describe(stamp, int(lanes.numbers[entry]))
        return AccessFault(
            entry,
            RaceError,
            f"two threads touch {{item}} in {memory.space} memory, and nothing orders them.\n"
            f"  {thread} {_VERBS[other.kind]} it at {other.line}\n"
            f"  {lanes.name(entry)} {_VERBS[site.kind]} it at {site.line}\n"
            + _cure(other, site, same_block),
        )


def _cure(first: Site, second: Site, same_block: bool) -> str:
    combine = "Give each thread a place of its own, or combine their values with cuda.atomic."
    if not same_block:
        return (
            f"{combine} They are in different blocks, which no barrier can order: if one needs "
            "the other's result, use a second array or a second launch."
        )
    if first.line != second.line:
        return (
            "Call cuda.syncthreads() between the two, where every thread of the block reaches it."
        )
    if first.kind == second.kind:
        return combine
    return (
        "If this is in a loop, call cuda.syncthreads() in each turn. If the line reads what it "
        "also writes, read into a variable, call cuda.syncthreads(), and then write; or, to add "
        "into one place, use cuda.atomic.add."
    )
