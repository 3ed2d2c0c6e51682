"""Records the addresses of each access that one warp makes."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.runtime import traffic
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.masks import ActiveMask
from gpulab.simt.runtime.memory import BANK_BYTES, BANKS, Buffer, Space
from gpulab.simt.runtime.sites import Site

_MOST_ACCESSES = 1000


@dataclass(frozen=True, slots=True)
class WarpAccess:
    """One request of one warp. `lanes`, `addresses`, `sectors` and `banks` go in step."""

    line: SourceLine
    array: str
    space: Space
    kind: str
    """`load`, `store` or `atomic`."""
    item_bytes: int
    lanes: tuple[int, ...]
    """The lanes that took part, from 0 to 31."""
    addresses: tuple[int, ...]
    """Bytes from the start of the array."""
    cost: int
    """Sectors in global memory, wavefronts in shared memory, or reads in constant memory."""
    visit: int
    """1 the first time that the warp comes to this subscript, 2 the second, and so on."""

    @property
    def sectors(self) -> tuple[int, ...]:
        return tuple(address // traffic.SECTOR_BYTES for address in self.addresses)

    @property
    def banks(self) -> tuple[int, ...]:
        """The bank of each lane's first word."""
        return tuple(address // BANK_BYTES % BANKS for address in self.addresses)

    def __repr__(self) -> str:
        return (
            f"{self.line.place}: {self.space} {self.kind} of {self.array}, {len(self.lanes)} "
            f"lanes, {self.cost} {traffic.UNITS[self.space]}, bytes {list(self.addresses)}"
        )


class RecordingFull(Exception):
    """There is no room for more accesses, so the rest of the launch need not run."""

    def __init__(self, accesses: list[WarpAccess]) -> None:
        self.accesses = accesses


class WarpRecorder(Counters):
    """Lists one warp's requests, in place of adding up those of all warps."""

    def __init__(self, block: int, warp: int) -> None:
        super().__init__()
        self._block, self._warp = block, warp
        self._visits: dict[Site, int] = defaultdict(int)
        self.accesses: list[WarpAccess] = []

    def access(
        self,
        site: Site,
        buffer: Buffer,
        item: np.dtype,
        lanes: ActiveMask,
        cells: np.ndarray,
        times: float,
    ) -> None:
        space, rows = buffer.memory.space, np.flatnonzero(lanes.batch.blocks == self._block)
        if not len(rows):
            return
        if space == "shared":
            cells = cells - lanes.per_lane(lanes.compress(buffer.origin))
        row = rows[0] * lanes.batch.block_warps + self._warp
        ours = lanes.slots // WARP_THREADS == row
        numbers = tuple((lanes.slots[ours] % WARP_THREADS).tolist())
        if not numbers:
            return
        self._visits[site] += 1
        for request in traffic.requests(site, buffer, item, lanes, cells):
            what = site.line, site.text, space, request.kind, request.item_bytes
            addresses = tuple(request.addresses[row, list(numbers)].tolist())
            cost = int(request.costs()[row])
            self.accesses.append(WarpAccess(*what, numbers, addresses, cost, self._visits[site]))
            if len(self.accesses) == _MOST_ACCESSES:
                raise RecordingFull(self.accesses)
