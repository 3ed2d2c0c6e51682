"""The usual faults of a kernel. Each rule looks for one, and gives the counts with it mended."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from gpulab.profiles.profile import Gpu
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS
from gpulab.schedule.occupancy import most_registers, occupancy
from gpulab.schedule.work import BALANCED, KernelWork, Scatter
from gpulab.units import format_size

Cause = Literal[
    "uncoalesced access",
    "bank conflicts",
    "divergence",
    "atomic contention",
    "accidental float64",
    "too few blocks",
    "low occupancy",
    "idle threads",
]

GOOD_BLOCK_THREADS = 256

_PER_INSTRUCTION = (
    "float32_ops", "float64_ops", "integer_ops", "special_ops", "special64_ops",
    "issued_ops", "alu_ops", "double_ops", "sfu_ops", "held_requests", "held_reads",
    "global_requests", "shared_requests", "constant_requests", "constant_reads", "stalls",
    "shuffles", "jumps", "shared_stalls",
)  # fmt: skip
"""The counts that fall if the same threads do the same work in fewer warps."""
_TOLERATED_WASTE = 0.3
"""A row that starts in mid-sector, or a tile's halo, wastes less than this."""
_ITEM_INSTRUCTIONS = 16
"""About what a thread issues to find one item and work on it. Less than that cannot be split."""
_LONE_LANES = 3
"""With fewer lanes active than this, most of the work is done by one thread of a warp."""
_PRIVATE_BYTES = 32 << 10
"""The largest table of which each block can keep a copy in shared memory."""


@dataclass(frozen=True)
class KernelFault:
    """What is wrong, what to do, and the counts if that were done."""

    cause: Cause
    finding: str
    change: str
    mended: KernelWork
    blame: Callable[[KernelWork], float] | None = None
    """How much of the fault one line's counts hold. None if it lies in the launch's shape."""


def uncoalesced_access(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    needed = work.global_sectors - work.wasted_sectors
    if work.wasted_sectors <= _TOLERATED_WASTE * work.global_sectors:
        return None
    gathered = _amount(work.gathers)
    mended = replace(
        work,
        global_sectors=needed,
        wasted_sectors=0,
        memory_bytes=min(work.memory_bytes, needed * SECTOR_BYTES),
        footprint_bytes=min(work.footprint_bytes, needed * SECTOR_BYTES),
        unwanted_bytes=0,
        l1_replays=0,
        scattered_lines=(),
        l2_load_sectors=min(work.l2_load_sectors + gathered, needed),
        l2_loads=0,
        partial_store_sectors=0,
        partial_store_lines=0,
        gathers=(),
        scatters=(),
        gathered_bytes=0,
    )
    return KernelFault(
        "uncoalesced access",
        f"its warps touch {work.global_sectors / needed:.1f} times the sectors that their items "
        "would fill",
        "sort or group the indices, so that neighbouring threads touch neighbouring items"
        if gathered + _amount(work.scatters) > work.wasted_sectors / 2
        else "let neighbouring threads touch neighbouring items, with threadIdx.x in the last "
        "index, or turn a tile round in shared memory",
        mended,
        lambda line: line.wasted_sectors,
    )


def bank_conflicts(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    needed = work.shared_wavefronts - work.conflict_wavefronts
    if not work.conflict_wavefronts:
        return None
    return KernelFault(
        "bank conflicts",
        f"shared memory takes {work.shared_wavefronts / needed:.1f} times the wavefronts that "
        "its items need",
        "pad each row of the shared array by one item, or let neighbouring threads use "
        "neighbouring words",
        replace(work, shared_wavefronts=needed, conflict_wavefronts=0),
        lambda line: line.conflict_wavefronts,
    )


def divergence(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    lanes = _launched_lanes(work)
    # In a launch of a few warps, the ragged end of the data would pass for divergence.
    if work.active_lanes > 0.75 * lanes or work.warps - work.idle_warps < 4:
        return None
    return KernelFault(
        "divergence",
        f"on average only {work.active_lanes:.0f} of a warp's {WARP_THREADS} lanes are active",
        "share out among the threads what one of them does alone, as a tree reduction does"
        if work.active_lanes < _LONE_LANES
        else "deal out the work so that the threads of a warp take the same branches, and loop "
        "equally often",
        _balanced(_packed(work, lanes)),
        lambda line: line.instructions * (lanes - line.active_lanes),
    )


def atomic_contention(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    blocks = min(work.blocks, _blocks_to_fill(work.block_threads, gpu))

    def once_a_block(atomics: tuple[Scatter, ...]) -> tuple[Scatter, ...]:
        return tuple(
            each._replace(amount=min(each.amount, blocks * nbytes / SECTOR_BYTES))
            if (nbytes := each.spread_bytes * each.turns) <= _PRIVATE_BYTES
            else each
            for each in atomics
        )

    mended = replace(
        work,
        integer_atomics=once_a_block(work.integer_atomics),
        float_atomics=once_a_block(work.float_atomics),
        repeated_integer_atomics=0,
        repeated_float_atomics=0,
    )
    if _global_atomics(mended) >= _global_atomics(work) / 2:
        return None
    fewer = f"{blocks:,} blocks with a grid-stride loop"
    if blocks < work.blocks and work.barriers and _shared_atomics(work):
        change = f"launch {fewer}, so that fewer blocks add their totals to global memory"
    else:
        change = (
            "combine each block's values in shared memory first, and add them to global memory "
            "once a block" + f", on {fewer}" * (blocks < work.blocks)
        )
    finding = "its atomics queue for the same few addresses in global memory"
    return KernelFault("atomic contention", finding, change, mended, _global_atomics)


def shared_atomic_contention(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    # Lanes that pick banks at random meet three or four deep, and no change avoids that.
    if (passes := _shared_atomics(work)) <= 4 * work.shared_requests:
        return None
    share = work.shared_requests / passes
    return KernelFault(
        "atomic contention",
        "the lanes of a warp queue for the same few words of shared memory",
        "combine values in a variable, or across the warp with shuffles, before the atomic",
        replace(
            work,
            shared_integer_atomics=work.shared_integer_atomics * share,
            shared_float_atomics=work.shared_float_atomics * share,
        ),
        _shared_atomics,
    )


def accidental_float64(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    if not _float64(work):
        return None
    # Conversions to and from float64 go too. They are counted among the special operations.
    conversions = min(work.special_ops - work.special64_ops, work.float64_ops, work.sfu_ops)
    # So do the long polynomials of float64's math functions, and as many loads of their constants.
    polynomials = 2 * max(work.double_ops - work.float64_ops, 0)
    return KernelFault(
        "accidental float64",
        "it computes in float64, as any sum or product with a plain constant such as 0.5 does",
        "if float32 is precise enough, write constants as float32(0.5), or 0.5f in C, and pass "
        "float32 numbers and arrays",
        replace(
            work,
            float32_ops=work.float32_ops + work.float64_ops,
            special_ops=work.special_ops - conversions,
            issued_ops=max(work.issued_ops - conversions - polynomials, work.alu_ops),
            sfu_ops=work.sfu_ops - conversions,
            double_ops=0,
            float64_ops=0,
            special64_ops=0,
        ),
        _float64,
    )


def too_few_blocks(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    threads = max(work.block_threads, GOOD_BLOCK_THREADS)
    pieces = work.instructions * work.active_lanes / _ITEM_INSTRUCTIONS
    blocks = min(_blocks_to_fill(threads, gpu), int(pieces / threads))
    enough = occupancy(work, gpu).limited_by != "grid size"
    if enough or blocks * threads < 4 * work.blocks * work.block_threads:
        return None
    packed = _balanced(_packed(work, WARP_THREADS * _use(work)))
    return KernelFault(
        "too few blocks",
        f"a grid of {work.blocks:,} fills {_percent(occupancy(work, gpu).fraction)} of the GPU's "
        f"{gpu.multiprocessors} multiprocessors",
        f"if the work can be split further, launch {blocks:,} blocks of {threads} threads",
        replace(packed, blocks=blocks, block_threads=threads),
    )


def low_occupancy(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    occupied, threads = occupancy(work, gpu), work.block_threads
    fills = f"fill {_percent(occupied.fraction)} of a multiprocessor"
    if occupied.limited_by == "shared memory":
        room = gpu.shared_bytes_per_multiprocessor * threads // gpu.threads_per_multiprocessor
        return KernelFault(
            "low occupancy",
            f"blocks of {threads} threads that hold {format_size(work.shared_bytes)} of shared "
            f"memory {fills}",
            f"hold at most {format_size(room // 1024 * 1024 or room)} a block, or share it among "
            "more threads",
            replace(work, shared_bytes=room),
        )
    if occupied.limited_by == "registers":
        most, about = most_registers(threads, gpu), "about " * work.registers_guessed
        return KernelFault(
            "low occupancy",
            f"threads that hold {about}{work.registers} registers {fills}",
            f"hold fewer values at once, as in a smaller local array, to need {most} registers",
            replace(work, registers=most),
        )
    if occupied.limited_by == "grid size" or _has_ragged_warps(work):
        return None
    if occupied.fraction > 0.75 and threads >= GOOD_BLOCK_THREADS:
        return None
    reason = fills if occupied.fraction <= 0.75 else "end faster than the GPU starts new ones"
    return _reblocked("low occupancy", f"blocks of {threads} threads {reason}", work)


def idle_threads(work: KernelWork, gpu: Gpu) -> KernelFault | None:
    warps, threads = work.warps, work.block_threads
    idle = work.idle_warps / warps
    # A warp that computes at length and finds nothing to store has not been idle.
    only_test_an_index = work.instructions < 2 * _ITEM_INSTRUCTIONS * warps
    if idle > 0.5 and only_test_an_index:
        blocks = max(1, math.ceil(work.blocks * (1 - idle)))
        names = "integer_ops", "issued_ops", "alu_ops"
        indexing = {name: getattr(work, name) * (1 - idle) for name in names}
        return KernelFault(
            "idle threads",
            f"{_percent(idle)} of its {work.blocks * threads:,} threads touch no memory",
            f"launch only the blocks that the items need, which is (items + {threads - 1}) // "
            f"{threads}",
            replace(_balanced(work), blocks=blocks, idle_warps=0, **indexing),
        )
    if not _has_ragged_warps(work):
        return None
    empty = _percent(1 - _launched_lanes(work) / WARP_THREADS)
    finding = f"{threads}-thread blocks leave {empty} of their warps' lanes empty"
    return _reblocked("idle threads", finding, work)


SOURCE_RULES = (
    uncoalesced_access,
    bank_conflicts,
    divergence,
    atomic_contention,
    shared_atomic_contention,
    accidental_float64,
)
GRID_RULES = (too_few_blocks, low_occupancy, idle_threads)


def _reblocked(cause: Cause, finding: str, work: KernelWork) -> KernelFault:
    blocks = math.ceil(work.blocks * work.block_threads / GOOD_BLOCK_THREADS)
    packed = _packed(work, WARP_THREADS * _use(work))
    mended = replace(packed, blocks=blocks, block_threads=GOOD_BLOCK_THREADS)
    return KernelFault(cause, finding, f"launch blocks of {GOOD_BLOCK_THREADS} threads", mended)


def _packed(work: KernelWork, lanes: float) -> KernelWork:
    """The same work, with so many lanes active in each instruction."""
    share = work.active_lanes / lanes
    counts = {name: getattr(work, name) * share for name in _PER_INSTRUCTION}
    wavefronts = work.shared_wavefronts - work.shared_requests * (1 - share)
    return replace(work, active_lanes=lanes, shared_wavefronts=wavefronts, **counts)


def _balanced(work: KernelWork) -> KernelWork:
    return replace(work, instruction_imbalance=BALANCED, stall_imbalance=BALANCED)


def _launched_lanes(work: KernelWork) -> float:
    """The mean lanes of a warp that hold a thread."""
    return work.blocks * work.block_threads / work.warps


def _use(work: KernelWork) -> float:
    """The share of those lanes that is active."""
    return work.active_lanes / _launched_lanes(work)


def _has_ragged_warps(work: KernelWork) -> bool:
    return _launched_lanes(work) <= 0.8 * WARP_THREADS


def _blocks_to_fill(block_threads: int, gpu: Gpu) -> int:
    return gpu.multiprocessors * occupancy(KernelWork(1, block_threads), gpu).blocks


def _amount(accesses: Iterable[Scatter]) -> float:
    return sum(each.amount for each in accesses)


def _global_atomics(work: KernelWork) -> float:
    return _amount(work.integer_atomics + work.float_atomics)


def _shared_atomics(work: KernelWork) -> float:
    return work.shared_integer_atomics + work.shared_float_atomics


def _float64(work: KernelWork) -> float:
    return work.float64_ops + work.special64_ops


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
