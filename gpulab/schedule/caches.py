"""What the L1 and L2 caches hold, and what scattered accesses cost, from a profile's curves."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace

from gpulab.profiles.profile import Curve, Gpu, MemorySystem, Profile
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS, interpolate
from gpulab.schedule.occupancy import occupancy, resident_threads
from gpulab.schedule.work import KernelWork, Scatter

LINE_BYTES = 128
_SECTORS_A_LINE = LINE_BYTES // SECTOR_BYTES


def scattered_seconds(accesses: Iterable[Scatter], seconds: Curve, drift: float = 0) -> float:
    """`drift` is the profile's `atomic_drift`."""
    return sum(
        amount * on_log_scales(seconds, spread * turns**drift) for spread, amount, turns in accesses
    )


def with_local_memory(work: KernelWork, profile: Profile) -> KernelWork:
    """Local arrays and spills as global traffic, for as much as the caches cannot hold of them."""
    if not (profile.memory and (work.local_bytes or work.spills)):
        return work
    gpu, spilled = profile.gpu, work.spills * _SECTORS_A_LINE
    held = max(work.local_bytes * resident_threads(work, gpu), SECTOR_BYTES)
    in_l1 = usable_bytes(gpu, profile.memory.gather_seconds)[0] * gpu.multiprocessors
    past_l1, past_l2 = max(1 - in_l1 / held, 0), 1 - share_kept(held, profile)
    orderly = work.local_load_sectors + work.local_store_sectors
    return replace(
        work,
        issued_ops=work.issued_ops + 2 * work.spills,
        l1_replays=work.l1_replays + 2 * work.spills,
        rewritten_sectors=work.rewritten_sectors + spilled,
        l2_load_sectors=work.l2_load_sectors + work.local_load_sectors * past_l1,
        memory_bytes=work.memory_bytes + orderly * SECTOR_BYTES * past_l2,
        footprint_bytes=work.footprint_bytes + held,
        gathers=(*work.gathers, Scatter(held, work.local_gathers * past_l1)),
        scatters=(*work.scatters, Scatter(held, work.local_scatters)),
    )


def on_log_scales(curve: Curve, x: float) -> float:
    """The curves' points lie far apart, so the lines between them are drawn on log scales."""
    return math.exp(interpolate(tuple((math.log(a), math.log(b)) for a, b in curve), math.log(x)))


@functools.lru_cache(maxsize=8)
def usable_bytes(gpu: Gpu, gather_seconds: Curve) -> tuple[float, float]:
    """What the L1 and L2 caches hold of a table, which is less than their size.

    Half of all random loads miss once the table is twice that, so their cost is half way up a step.
    """
    sizes = gpu.shared_bytes_per_multiprocessor, gpu.l2_bytes
    levels = [*(on_log_scales(gather_seconds, size / 4) for size in sizes), gather_seconds[-1][1]]
    by_seconds = tuple(sorted((seconds, nbytes) for nbytes, seconds in gather_seconds))
    l1, l2 = (
        min(on_log_scales(by_seconds, (hit + miss) / 2) / 2, size)
        for hit, miss, size in zip(levels, levels[1:], sizes, strict=False)
    )
    return l1, l2


def outgrows_constant_cache(work: KernelWork, profile: Profile) -> bool:
    """Whether orderly reads range over much of what it holds, which the curve's first step shows.

    A table that would only just fit can miss too.
    """
    curve = profile.memory and profile.memory.constant_gather_seconds
    if not (curve and work.constant_bytes):
        return False
    return on_log_scales(curve, 2 * work.constant_bytes) > 2 * curve[0][1]


def evicted_sectors(work: KernelWork, gpu: Gpu, l1_bytes: float) -> float:
    """Those loaded again because their lines left the L1 cache between two turns of a loop."""
    if not (work.scattered_lines and work.scattered_turns) or work.stalls <= work.warps:
        return 0.0
    occupied = occupancy(work, gpu)
    warps = occupied.fraction * gpu.threads_per_multiprocessor / WARP_THREADS
    lines = sum(each.amount for each in work.scattered_lines)
    tables = sum({each.spread_bytes for each in work.scattered_lines})
    wanted = min(warps * lines / work.scattered_turns * LINE_BYTES, tables)
    room = l1_bytes * (
        1 - occupied.blocks * work.shared_bytes / gpu.shared_bytes_per_multiprocessor
    )
    first_loads = work.l2_load_sectors + sum(each.amount for each in work.gathers)
    later_turns = lines * (1 - work.warps / work.stalls)
    return max(min(lines - first_loads, later_turns), 0) * max(1 - room / wanted, 0)


def store_seconds(work: KernelWork, memory: MemorySystem) -> float:
    """A store costs something for each line and for each sector. Two yardsticks tell them apart."""
    alone = 1 / memory.partial_store_rate
    together = 1 / (memory.line_store_rate or memory.partial_store_rate)
    a_line = max(alone - together, 0) / (1 - 1 / _SECTORS_A_LINE)
    partial = work.partial_store_lines * a_line + work.partial_store_sectors * (alone - a_line)
    return partial + work.rewritten_sectors / (memory.l2_store_rate or math.inf)


def l2_byte_seconds(memory: MemorySystem) -> float:
    """One byte of a kernel whose arrays are all in the L2 cache."""
    return min(seconds for _, seconds in memory.repeat_seconds or [(0, 0.0)])


def share_kept(nbytes: float, profile: Profile) -> float:
    """The share of an array that L2 still holds, once so many bytes have gone through it."""
    memory = profile.memory
    if not (memory and memory.repeat_seconds):
        return 0.0
    hit, miss = l2_byte_seconds(memory), memory.repeat_seconds[-1][1]
    share = (miss - interpolate(memory.repeat_seconds, nbytes)) / (miss - hit) if hit < miss else 0
    return round(max(share, 0.0), 2)
