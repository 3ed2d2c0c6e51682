"""How long a kernel takes: counts in, seconds out. docs/kernel-model.md explains each term."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from gpulab.profiles.profile import MemorySystem, Profile
from gpulab.schedule import caches, latency, plain_model
from gpulab.schedule.costs import SECTOR_BYTES
from gpulab.schedule.latency import overlapped
from gpulab.schedule.occupancy import Occupancy, occupancy
from gpulab.schedule.work import KernelWork, Scatter
from gpulab.units import format_size

Limit = Literal[
    "memory", "cache", "compute", "float64", "shared", "constant", "texture", "atomics", "latency",
    "launch",
]  # fmt: skip
_LONG_CHAIN = 10
"""A warp's instructions are worth a warning if they last as long as so many launches."""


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


def estimate(work: KernelWork, profile: Profile, resident: float | None = None) -> KernelEstimate:
    """A kernel is as slow as its busiest unit, or as its warps' waits if too few share them.

    `resident` is the share of its data that is in the L2 cache already. The default is what stays
    there when the kernel is launched again and again.
    """
    counted, work = work, caches.with_local_memory(work.with_trend(), profile)
    if resident is None:
        resident = caches.share_kept(work.footprint_bytes or work.memory_bytes, profile)
    timed = _timed(work, profile, resident)
    if profile.memory is None:
        seconds, busy = plain_model.kernel_time(counted, profile)
        return replace(timed, seconds=seconds, busy_seconds=busy)
    return timed


def _timed(work: KernelWork, profile: Profile, resident: float) -> KernelEstimate:
    compute, occupied = profile.compute, occupancy(work, profile.gpu)
    waves = max(work.blocks, 1) / (profile.gpu.multiprocessors * occupied.blocks)
    units, memory = unit_seconds(work, profile), memory_seconds(work, profile, resident)
    issues, stalls = work.instruction_imbalance, work.stall_imbalance
    # A warp that ends gives up its place, but barriers keep it waiting for its block's busiest.
    uneven = (issues.in_a_block, stalls.in_a_block) if work.barriers > work.warps else (1, 1)
    life = latency.warp_life(work, profile, resident, *uneven)
    longest = latency.warp_life(work, profile, resident, issues.busiest_warp, stalls.busiest_warp)
    busiest, starting = max(units.values()), max(work.blocks, 1) / compute.block_rate
    # Main memory answers more slowly the busier it is, and units idle while all their warps wait.
    streaming = overlapped(memory["memory"], waves * life.waiting, compute)
    waiting = waves * (life.waiting + life.queueing)
    issuing = overlapped(busiest, max(memory["cache"], waiting), compute)
    in_l2 = overlapped(memory["cache"], memory["atomics"], compute)
    queue = latency.queue_seconds(work, profile)
    busy = max(streaming, issuing, in_l2, starting, waves * life.seconds, queue)
    last = overlapped(_last_multiprocessor(work, profile, busiest), life.waiting, compute)
    launch = compute.kernel_seconds + life.first_trip * min(waves, 1)
    limits = units | {name: max(each, units.get(name, 0)) for name, each in memory.items()}
    limits["atomics"] = max(limits["atomics"], queue)
    limits["latency"] = max(
        waves * max(life.waiting, life.working), longest.waiting, longest.working
    )
    limits["launch"] = max(starting, launch)
    alone = longest.seconds >= max(busy, last) and longest.working > _LONG_CHAIN * launch
    guesses = tuple(_guesses(work, profile, occupied, alone))
    return KernelEstimate(
        launch + max(busy, last, longest.seconds), busy, limits, occupied, guesses
    )


def _last_multiprocessor(work: KernelWork, profile: Profile, busiest_unit: float) -> float:
    """Blocks are not split, so one has the busiest block, and a block more than some others."""
    multiprocessors, blocks = profile.gpu.multiprocessors, max(work.blocks, 1)
    others = math.ceil(blocks / multiprocessors) - 1
    share = (others + work.instruction_imbalance.busiest_block) / blocks
    storing = 0.0
    if (memory := profile.memory) and memory.block_store_rate:
        slower = memory.partial_store_rate / memory.block_store_rate
        storing = caches.store_seconds(work, memory) * slower
    return share * max(busiest_unit * multiprocessors, storing)


def unit_seconds(work: KernelWork, profile: Profile) -> dict[Limit, float]:
    """The multiprocessors' units work side by side, but one scheduler issues for all of them."""
    compute, memory = profile.compute, profile.memory
    # Global requests and shuffles pass through the same banks that hold shared memory.
    through_l1 = work.issued_requests + work.l1_replays
    wavefronts = max(work.shared_wavefronts - work.held_wavefronts, 0) + work.shuffles
    banks = (wavefronts + through_l1) / compute.wavefront_rate
    seconds: dict[Limit, float] = {
        "compute": max(
            work.instructions / compute.float32_rate,
            (work.alu_ops if work.issued_ops else work.integer_ops) / compute.integer_rate,
            work.sfu_ops / (compute.sfu_rate or math.inf),
        ),
        "float64": (work.double_ops or work.float64_ops) / compute.float64_rate,
        "shared" if wavefronts > through_l1 else "cache": banks,
        "constant": max(work.constant_reads - work.held_reads, 0) / compute.constant_rate,
    }
    # A float64 instruction is issued so slowly that it holds up the others.
    others = max(work.instructions - work.double_ops, 0) / compute.float32_rate
    larger: Limit = "float64" if seconds["float64"] > others else "compute"
    seconds[larger] = max(seconds[larger], overlapped(seconds["float64"], others, compute))
    if memory:
        seconds["atomics"] = (
            work.shared_integer_atomics / memory.shared_integer_atomic_rate
            + work.shared_float_atomics / memory.shared_float_atomic_rate
        )
        seconds["texture"] = work.texture_passes / (memory.texture_rate or compute.wavefront_rate)
        if curve := memory.constant_gather_seconds:
            missing = caches.scattered_seconds(work.constant_gathers, curve)
            seconds["constant"] = max(seconds["constant"], missing)
    return seconds


def memory_seconds(work: KernelWork, profile: Profile, resident: float = 0) -> dict[Limit, float]:
    """What all multiprocessors share: main memory, the L2 cache, and its atomic units."""
    compute, memory = profile.compute, profile.memory
    if memory is None:
        accesses = work.gathers + work.integer_atomics + work.float_atomics
        sectors = work.partial_store_sectors + sum(each.amount for each in accesses)
        streaming = work.memory_bytes / compute.memory_rate
        return {"memory": streaming, "cache": sectors / compute.sector_rate, "atomics": 0.0}
    in_l1, in_l2 = caches.usable_bytes(profile.gpu, memory.gather_seconds)
    far = [each for each in work.gathers if each.amount and each.spread_bytes > in_l2]
    far_stores = [each for each in work.scatters if each.amount and each.spread_bytes > in_l2]
    near = [Scatter(min(spread, in_l2), amount) for spread, amount, _ in work.gathers]
    near.append(Scatter(in_l2, caches.evicted_sectors(work, profile.gpu, in_l1)))
    gathered = work.gathered_bytes * bool(far or far_stores)
    # However much the cache holds, a sector comes from main memory once.
    first_loads = gathered / SECTOR_BYTES * memory.gather_seconds[-1][1]
    scattered = caches.scattered_seconds(far, memory.gather_seconds)
    scattered += caches.scattered_seconds(
        far_stores, memory.scatter_seconds or memory.gather_seconds
    )
    drift = memory.atomic_drift or 0
    a_byte = (1 - resident) / compute.memory_rate + resident * caches.l2_byte_seconds(memory)
    return {
        "memory": (work.memory_bytes - gathered) * a_byte
        + work.unwanted_bytes * (1 - resident) / compute.memory_rate
        + max(scattered, first_loads * (1 - resident)),
        "cache": work.l2_load_sectors / memory.l2_load_rate
        + caches.store_seconds(work, memory)
        + caches.scattered_seconds(work.contended_stores, memory.integer_atomic_seconds, drift)
        + caches.scattered_seconds(near, memory.gather_seconds),
        "atomics": _atomic_seconds(work, memory),
    }


def _atomic_seconds(work: KernelWork, memory: MemorySystem) -> float:
    """A lane that repeats an address sends no sector, so its pass has a least cost of its own."""
    integers = work.integer_atomics, work.repeated_integer_atomics
    floats = work.float_atomics, work.repeated_float_atomics
    seconds = 0.0
    for passes, repeats, curve, rate in (
        (*integers, memory.integer_atomic_seconds, memory.repeated_integer_atomic_rate),
        (*floats, memory.float_atomic_seconds, memory.repeated_float_atomic_rate),
    ):
        seconds += caches.scattered_seconds(passes, curve, memory.atomic_drift or 0)
        seconds += repeats * (1 / rate - min(each for _, each in curve)) if rate else 0
    return seconds


def _guesses(work: KernelWork, profile: Profile, occupied: Occupancy, alone: bool) -> Iterable[str]:
    """`alone` is whether the time is that of one warp's long chain of instructions."""
    cure = "Run `gpulab calibrate` again to add them."
    if profile.memory is None:
        yield f"This profile has no figures for caches, atomics or latency. {cure}"
    elif lacking := profile.lacking:
        yield f"This profile lacks some figures: {', '.join(lacking)}. {cure}"
    if profile.memory and (work.integer_atomics or work.float_atomics):
        yield "Atomics that meet can take half or twice this time, by where their addresses lie."
    if caches.outgrows_constant_cache(work, profile):
        yield (
            f"It sweeps {format_size(work.constant_bytes)} of constant memory, which may not "
            "stay in the constant cache. It can then take over ten times as long."
        )
    if profile.memory and alone:
        yield "With so few warps, the order that the compiler gives the instructions matters too."
    if profile.memory and work.queued_swaps:
        yield "Threads that queue for one word can take a third of this time, or three times it."
    if profile.memory and work.spills:
        yield "It recurses or holds too few registers, and how many values it spills is a guess."
    if occupied.limited_by == "registers" and work.registers_guessed:
        yield f"That a thread holds {work.registers} registers is a guess from the source."
    if profile.memory and work.feeds_back:
        yield "A loop changes the data that it tests, and only a few of its turns were counted."
    if work.guessed:
        yield (
            "What this kernel does depends on data that the dry run does not have. It can read "
            "arrays that were filled before it began."
        )
