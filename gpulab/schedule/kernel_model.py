"""How long a kernel takes: counts in, seconds out. docs/kernel-model.md explains each term."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpulab.profiles.profile import Curve, Gpu, Profile
from gpulab.schedule import plain_model
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS, interpolate
from gpulab.schedule.work import KernelWork, Scatter

Limit = Literal[
    "memory", "cache", "compute", "float64", "shared", "constant", "atomics", "latency", "launch"
]

_OVERLAP = 1.5
"""Arithmetic and memory hide each other only in part: 1 would add their times, and a large
number would take the greater. This one is fitted to the `busy` kernel."""
_START_OPS = 10
"""Every warp fetches its arguments, and exits."""
_LINE_BYTES = 128
_USABLE_CACHE = 0.5
"""A cache starts to miss well before it is full."""
_LOOPING_STALLS = 4
_FLOAT64_OPS_A_SPECIAL = 15
"""A float64 division, root or exponential is a short polynomial."""


class Occupancy(NamedTuple):
    """The share of the card's places for warps that a launch fills, and what keeps it there."""

    fraction: float
    limited_by: Literal["threads", "block size", "shared memory", "grid size"]
    blocks: int
    """How many blocks one multiprocessor can hold at once."""


@dataclass(frozen=True)
class KernelEstimate:
    """A kernel's predicted time, and the reasons for it."""

    seconds: float
    busy_seconds: float
    """The part in which no other kernel can use the card."""
    limits: Mapping[Limit, float]
    """The time that each limit would take if it were the only one."""
    occupancy: Occupancy
    guesses: tuple[str, ...]
    """A sentence for each reason to trust `seconds` less than usual."""

    @property
    def limited_by(self) -> Limit:
        return max(self.limits, key=self.limits.__getitem__)


def occupancy(work: KernelWork, gpu: Gpu) -> Occupancy:
    """Threads are placed in whole warps. Registers are taken not to run out."""
    threads = _warps(work.block_threads) * WARP_THREADS
    by_threads = gpu.threads_per_multiprocessor // threads
    by_shared = gpu.shared_bytes_per_multiprocessor // max(work.shared_bytes, 1)
    blocks = max(1, min(by_threads, gpu.blocks_per_multiprocessor, by_shared))
    held = min(blocks, work.blocks / gpu.multiprocessors)
    fraction = held * threads / gpu.threads_per_multiprocessor
    if held < blocks:
        return Occupancy(fraction, "grid size", blocks)
    if blocks == by_threads:
        return Occupancy(fraction, "threads", blocks)
    return Occupancy(fraction, "shared memory" if blocks == by_shared else "block size", blocks)


def estimate(work: KernelWork, profile: Profile) -> KernelEstimate:
    """A kernel is as slow as its busiest unit, or as its warps' waits if too few share them."""
    gpu, compute, blocks = profile.gpu, profile.compute, max(work.blocks, 1)
    occupied = occupancy(work, gpu)
    waves = blocks / (gpu.multiprocessors * occupied.blocks)
    units, memory = unit_seconds(work, profile), memory_seconds(work, profile)
    first_trip = interpolate(compute.wave_seconds, work.block_threads) * bool(work.memory_bytes)
    waiting, working = _warp_life(work, profile)
    # Memory answers more slowly the busier it is.
    streaming = _overlapped(memory["memory"], waves * waiting)
    waiting += first_trip
    busiest, starting = max(units.values()), blocks / compute.block_rate
    traffic = max(streaming, memory["cache"], waves * waiting)
    both = _overlapped(busiest, traffic)
    busy = max(both, memory["atomics"], starting, waves * (waiting + working))
    # Blocks are not split, so the multiprocessor with one block more than the others ends last.
    uneven = math.ceil(blocks / gpu.multiprocessors) * gpu.multiprocessors / blocks
    whole = max(busy, busiest * uneven, waiting + working)
    limits = units | {name: max(each, units.get(name, 0)) for name, each in memory.items()}
    limits["latency"] = max(waves, 1) * max(waiting, working)
    limits["launch"] = max(starting, compute.kernel_seconds + first_trip)
    seconds = compute.kernel_seconds + first_trip + whole
    if profile.memory is None:
        seconds, busy = plain_model.kernel_time(work, profile, occupied.blocks)
    return KernelEstimate(seconds, busy, limits, occupied, tuple(_guesses(work, profile)))


def _overlapped(one: float, other: float) -> float:
    return (one**_OVERLAP + other**_OVERLAP) ** (1 / _OVERLAP)


def instructions(work: KernelWork) -> float:
    """Those that the warps issue, besides special functions."""
    arithmetic = work.float32_ops + work.float64_ops + work.integer_ops
    requests = work.global_requests + work.shared_requests
    return arithmetic + requests + work.control_ops + _START_OPS * _all_warps(work)


def unit_seconds(work: KernelWork, profile: Profile) -> dict[Limit, float]:
    """The multiprocessors' units work side by side, but one scheduler issues for all of them."""
    compute, memory = profile.compute, profile.memory
    special = (work.special_ops + work.special64_ops) / compute.special_rate
    float64_ops = work.float64_ops + _FLOAT64_OPS_A_SPECIAL * work.special64_ops
    # Global requests pass through the same banks that hold shared memory.
    through_l1 = work.global_requests + work.l1_replays
    banks = (work.shared_wavefronts + through_l1) / compute.wavefront_rate
    atomics = memory and (
        work.shared_integer_atomics / memory.shared_integer_atomic_rate
        + work.shared_float_atomics / memory.shared_float_atomic_rate
    )
    return {
        "compute": max(
            instructions(work) / compute.float32_rate + special,
            work.integer_ops / compute.integer_rate,
        ),
        "float64": float64_ops / compute.float64_rate,
        "shared" if work.shared_wavefronts > through_l1 else "cache": banks,
        "constant": work.constant_reads / compute.constant_rate,
        "atomics": atomics or 0.0,
    }


def memory_seconds(work: KernelWork, profile: Profile) -> dict[Limit, float]:
    """What all multiprocessors share: main memory, the L2 cache, and its atomic units."""
    compute, memory = profile.compute, profile.memory
    if memory is None:
        scattered = work.gathers + work.integer_atomics + work.float_atomics
        sectors = work.partial_store_sectors + sum(each.amount for each in scattered)
        streaming = work.memory_bytes / compute.memory_rate
        return {"memory": streaming, "cache": sectors / compute.sector_rate, "atomics": 0.0}
    in_l2 = _USABLE_CACHE * profile.gpu.l2_bytes
    far = [each for each in work.gathers if each.spread_bytes > in_l2]
    near = [Scatter(min(spread, in_l2), amount) for spread, amount in work.gathers]
    near.append(Scatter(in_l2, _evicted_sectors(work, profile.gpu)))
    gathered = work.gathered_bytes * bool(far)
    # However much the cache holds, a sector comes from main memory once.
    first_loads = gathered / SECTOR_BYTES * memory.gather_seconds[-1][1]
    return {
        "memory": (work.memory_bytes - gathered) / compute.memory_rate
        + max(_scattered(far, memory.gather_seconds), first_loads),
        "cache": work.l2_load_sectors / memory.l2_load_rate
        + work.partial_store_sectors / memory.partial_store_rate
        + _scattered(near, memory.gather_seconds),
        "atomics": _scattered(work.integer_atomics, memory.integer_atomic_seconds)
        + _scattered(work.float_atomics, memory.float_atomic_seconds),
    }


def _evicted_sectors(work: KernelWork, gpu: Gpu) -> float:
    """Those loaded again because their lines left the L1 cache between two turns of a loop."""
    if not work.scattered_lines or work.stalls <= _LOOPING_STALLS * _all_warps(work):
        return 0.0
    occupied = occupancy(work, gpu)
    warps = occupied.fraction * gpu.threads_per_multiprocessor / WARP_THREADS
    wanted = warps * work.scattered_lines / work.stalls * _LINE_BYTES
    room = gpu.shared_bytes_per_multiprocessor - occupied.blocks * work.shared_bytes
    first_loads = work.l2_load_sectors + sum(each.amount for each in work.gathers)
    return max(work.scattered_lines - first_loads, 0) * max(1 - _USABLE_CACHE * room / wanted, 0)


def _scattered(accesses: Iterable[Scatter], seconds: Curve) -> float:
    """The curves' points lie far apart, so the lines between them are drawn on log scales."""
    logs = tuple((math.log(x), math.log(y)) for x, y in seconds)
    return sum(n * math.exp(interpolate(logs, math.log(spread))) for spread, n in accesses)


def _warp_life(work: KernelWork, profile: Profile) -> tuple[float, float]:
    """How long a warp would wait for memory, after its first trip, and work, if it were alone."""
    compute, memory = profile.compute, profile.memory
    warps = _all_warps(work)
    special = (work.special_ops + work.special64_ops) * compute.float32_rate / compute.special_rate
    working = (instructions(work) + special) / warps * compute.operation_seconds
    # A stall lasts as long as the slowest of its requests, whose sectors tend to miss together.
    a_request = max(work.global_sectors / max(work.global_requests, 1), 1)
    from_l2 = work.l2_load_sectors + sum(each.amount for each in work.gathers)
    past_l1 = min(work.stalls, from_l2 / a_request)
    past_l2 = min(past_l1, work.memory_bytes / SECTOR_BYTES / a_request)
    if memory is None:
        return max(past_l2 / warps - 1, 0) * compute.wave_seconds[0][1], working
    waits = (
        (work.stalls - past_l1) * memory.l1_seconds
        + (past_l1 - past_l2) * memory.l2_seconds
        + past_l2 * memory.main_seconds
    )
    working += work.barriers / warps * memory.barrier_seconds
    return max(waits / warps - memory.main_seconds, 0), working


def _guesses(work: KernelWork, profile: Profile) -> Iterable[str]:
    if profile.memory is None:
        yield (
            "This profile has no figures for caches, atomics or latency. Run `gpulab calibrate` "
            "again to add them."
        )
    elif work.integer_atomics or work.float_atomics:
        yield "Atomics that meet can take half or twice this time, by where their addresses lie."
    if work.guessed:
        yield "What this kernel does depends on data that the dry run does not have."


def _all_warps(work: KernelWork) -> int:
    return max(work.blocks, 1) * _warps(work.block_threads)


def _warps(block_threads: int) -> int:
    return max(1, math.ceil(block_threads / WARP_THREADS))
