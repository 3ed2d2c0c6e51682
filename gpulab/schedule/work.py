"""What a kernel launch asks of a GPU, in counts that are the same on every card."""

from dataclasses import dataclass
from typing import NamedTuple

TEXTURE_LANES = 4
"""The texture unit serves a warp in groups of so many lanes."""


class Scatter(NamedTuple):
    """Accesses that fall at random on a set of sectors."""

    spread_bytes: float
    """The size of an evenly used table in which two of them would meet as often."""
    amount: float


@dataclass(frozen=True, slots=True)
class KernelWork:
    """Totals for one launch. Requests and operations are counted once a warp, not a thread."""

    blocks: int
    block_threads: int
    shared_bytes: int = 0
    """Shared memory that each block holds."""
    memory_bytes: float = 0
    """Distinct bytes read plus distinct bytes written in global memory, in whole sectors."""
    global_requests: float = 0
    global_sectors: float = 0
    shared_wavefronts: float = 0
    constant_reads: float = 0
    """Constant reads after serialisation: one for each distinct address a warp asks for."""
    float32_ops: float = 0
    """A multiply that feeds an add counts once, as the compiler fuses them."""
    float64_ops: float = 0
    integer_ops: float = 0
    special_ops: float = 0
    """Divisions, roots and transcendental functions, each weighted by how long it is."""
    special64_ops: float = 0
    """Those of `special_ops` that work on float64."""
    control_ops: float = 0
    """Instructions that the source does not show: addresses, branches and loop control."""
    plain_control_ops: float = 0
    """The same, at the flat rates that `plain_model` goes by."""
    shared_requests: float = 0
    constant_requests: float = 0
    barriers: float = 0
    stalls: float = 0
    """The times that a warp must wait for its global loads before it can issue more of them."""
    l1_replays: float = 0
    """Passes through the L1 cache that global requests need beyond one each."""
    scattered_lines: float = 0
    """The 128-byte cache lines of loads that are not coalesced."""
    l2_load_sectors: float = 0
    """Sectors of orderly loads that their block has not loaded before."""
    partial_store_sectors: float = 0
    """Sectors stored, beyond those that the bytes would fill."""
    gathers: tuple[Scatter, ...] = ()
    """Sectors of disorderly loads that their block has not loaded before."""
    gathered_bytes: float = 0
    """The part of `memory_bytes` that `gathers` bring."""
    integer_atomics: tuple[Scatter, ...] = ()
    """Passes in global memory: one a sector, and one more for each lane that repeats an address."""
    float_atomics: tuple[Scatter, ...] = ()
    shared_integer_atomics: float = 0
    """Passes in shared memory: as many as the lanes that want the busiest bank."""
    shared_float_atomics: float = 0
    wasted_sectors: float = 0
    """Sectors of global loads and stores, beyond those that their items would fill."""
    conflict_wavefronts: float = 0
    """Wavefronts of shared loads and stores, beyond those that their items would fill."""
    idle_warps: float = 0
    """Warps that touch no memory at all."""
    active_lanes: float = 32
    """The mean, over the instructions issued."""
    guessed: bool = False
    """Whether a dry run lacked the data that an address, a branch or a loop's end depends on."""
