"""Which arrays the L2 cache still holds when a kernel starts."""

import math

from gpulab.profiles.profile import Profile
from gpulab.schedule.caches import share_kept
from gpulab.schedule.operations import Operation, Region

_MOST_ARRAYS = 1024


class L2Contents:
    """Data stays in the cache from one kernel to the next, until other traffic pushes it out.

    A copy leaves nothing there. An array not met before counts as used just before the first.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._traffic = 0.0
        self._uses: dict[int, tuple[Region, float]] = {}
        """For each allocation, the part that was last used, and the traffic up to that use."""

    def resident_share(self, operation: Operation) -> float:
        """The share of a kernel's data that it finds there. Call it for each copy and kernel."""
        regions, work = operation.reads + operation.writes, operation.work
        if not work:
            self._traffic += operation.nbytes
            self._note(operation.writes, -math.inf)
            return 0.0
        footprint = work.footprint_bytes or work.memory_bytes
        wanted = sum(region.stop - region.start for region in regions)
        found = sum(self._bytes_found(region, footprint) for region in regions)
        self._note(regions, self._traffic)
        self._traffic += footprint
        # Rounded, so that a loop's launches have few different estimates.
        return round(found / max(wanted, 1), 2)

    def _bytes_found(self, region: Region, footprint: float) -> float:
        last, then = self._uses.get(region.allocation, (region, -footprint))
        shared = min(last.stop, region.stop) - max(last.start, region.start)
        if shared <= 0 or then == -math.inf:
            return 0.0
        return shared * share_kept(max(self._traffic - then, footprint), self._profile)

    def _note(self, regions: tuple[Region, ...], traffic: float) -> None:
        if len(self._uses) > _MOST_ARRAYS:
            self._uses.clear()
        for region in regions:
            self._uses[region.allocation] = region, traffic
