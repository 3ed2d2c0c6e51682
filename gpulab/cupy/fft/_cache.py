"""The plans that were used last. Their scratch memory stays in use until they are dropped."""

import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy.fft._plans import FftPlan


class CachedPlan(NamedTuple):
    key: tuple
    plan: FftPlan
    memsize: int

    def __str__(self) -> str:
        return (
            f"key: {self.key}, plan type: {type(self.plan).__name__}, memory usage: {self.memsize}"
        )


class PlanCache:
    """At most `size` plans with `memsize` bytes in all. -1 is no limit, and 0 turns it off."""

    def __init__(self, size: int = 16, memsize: int = -1) -> None:
        self.clear()
        self._limit(size, memsize)

    def clear(self) -> None:
        self._entries: dict[tuple, CachedPlan] = {}  # The last one was used last.
        self._hits = self._misses = 0

    def _limit(self, size: int, memsize: int) -> None:
        if min(size, memsize) < -1:
            raise ValueError("A limit of the plan cache is -1, for none, or else 0 or more.")
        self._size, self._memsize = size, memsize
        while self._entries and (
            0 <= size < len(self._entries) or 0 <= memsize < self.get_curr_memsize() or not memsize
        ):
            del self._entries[next(iter(self._entries))]

    def __getitem__(self, key: tuple) -> FftPlan:
        self._misses += key not in self._entries
        self._entries[key] = entry = self._entries.pop(key)
        self._hits += 1
        return entry.plan

    def __setitem__(self, key: tuple, plan: FftPlan) -> None:
        if 0 < self._memsize < plan.work_area.mem.size:
            raise RuntimeError("The plan's memsize is too large for the cache: see set_memsize.")
        self._entries.pop(key, None)
        self._entries[key] = CachedPlan(key, plan, plan.work_area.mem.size)
        self._limit(self._size, self._memsize)

    def __delitem__(self, key: tuple) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[tuple[tuple, CachedPlan]]:
        return reversed([*self._entries.items()])

    def get(self, key: tuple, default: FftPlan | None = None) -> FftPlan | None:
        try:
            return self[key]
        except KeyError:
            return default

    def get_size(self) -> int:
        return self._size

    def set_size(self, size: int) -> None:
        self._limit(size, self._memsize)

    def get_curr_size(self) -> int:
        return len(self._entries)

    def get_memsize(self) -> int:
        return self._memsize

    def set_memsize(self, memsize: int) -> None:
        self._limit(self._size, memsize)

    def get_curr_memsize(self) -> int:
        return sum(entry.memsize for entry in self._entries.values())

    def show_info(self) -> None:
        print(self)

    def __repr__(self) -> str:
        size, memsize = ("(unlimited)" if n < 0 else n for n in (self._size, self._memsize))
        lines = [
            f"{' cuFFT plan cache (device 0) ':-^67}",
            f"cache enabled? {bool(self._size and self._memsize)}",
            f"current / max size   : {self.get_curr_size()} / {size} (counts)",
            f"current / max memsize: {self.get_curr_memsize()} / {memsize} (bytes)",
            f"hits / misses: {self._hits} / {self._misses} (counts)",
            "\ncached plans (most recently used first):",
            *(str(entry) for _, entry in self),
        ]
        return "\n".join(lines) + "\n"


nd_planning = ContextVar("nd_planning", default=True)
"""Whether several axes may share one plan."""

_of_thread = threading.local()


def get_plan_cache() -> PlanCache:
    """The cache of this thread and the current device. Dry runs have their own."""
    device = virtual_gpu()
    caches = vars(_of_thread).setdefault("caches", WeakKeyDictionary())
    return caches.setdefault(device, (PlanCache(), PlanCache()))[device.dry_run]
