"""What a kernel launch asks of a GPU, in counts that are the same on every card."""

from collections.abc import Set
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

WARP_THREADS = 32
TEXTURE_LANES = 4
"""The texture unit serves a warp in groups of so many lanes."""
_NOT_TOTALS = {
    "block_threads", "shared_bytes", "registers", "registers_guessed", "active_lanes", "guessed",
    "trend", "local_bytes", "constant_bytes", "feeds_back", "instruction_imbalance",
    "stall_imbalance",
}  # fmt: skip
_ONCE = {
    "blocks", "idle_warps", "memory_bytes", "footprint_bytes", "unwanted_bytes", "gathered_bytes",
    "l2_load_sectors", "l2_loads", "gathers", "queued_swaps",
}  # fmt: skip
"""The totals to which a loop's later turns add nothing, if they come back to the same data."""


class Scatter(NamedTuple):
    """Accesses that fall at random on a set of sectors."""

    spread_bytes: float
    """The size of an evenly used table in which two of them would meet as often."""
    amount: float
    turns: float = 1
    """For atomics in a loop: its turns that have addresses of their own, each so widely spread."""


class Imbalance(NamedTuple):
    """How unevenly a count is shared out. Each is a ratio to the mean warp's count."""

    in_a_block: float = 1
    """The busiest warp of a typical block."""
    busiest_warp: float = 1
    busiest_block: float = 1
    """The mean warp of that block."""


BALANCED = Imbalance()


@dataclass(frozen=True, slots=True)
class KernelWork:
    """Totals for one launch. Requests and operations are counted once a warp, not a thread."""

    blocks: int
    block_threads: int
    shared_bytes: int = 0
    """Shared memory that each block holds."""
    memory_bytes: float = 0
    """Distinct bytes read plus distinct bytes written in global memory, in whole sectors."""
    footprint_bytes: float = 0
    """The same, but a byte that is both read and written counts once. 0 if not known."""
    unwanted_bytes: float = 0
    """Main memory sends sectors in pairs. These are the halves that no orderly load wants.

    So are the sectors that it sends because stores fill only a part of them."""
    global_requests: float = 0
    held_requests: float = 0
    """Those of `global_requests` that the compiler saves by keeping an item in a register."""
    held_wavefronts: float = 0
    held_reads: float = 0
    """The same for `shared_wavefronts` and `constant_reads`."""
    global_sectors: float = 0
    shared_wavefronts: float = 0
    constant_reads: float = 0
    """Constant reads after serialisation: one for each distinct address a warp asks for."""
    float32_ops: float = 0
    """A multiply that feeds an add counts once, as the compiler fuses them."""
    float64_ops: float = 0
    integer_ops: float = 0
    special_ops: float = 0
    """Divisions, roots, transcendental functions and conversions."""
    special64_ops: float = 0
    """Those of `special_ops` that work on float64."""
    plain_control_ops: float = 0
    """Addresses, branches and loop control, at the flat rates that `plain_model` goes by."""
    issued_ops: float = 0
    """The compiled code's instructions, but for its requests. If 0, the source's stand for them."""
    alu_ops: float = 0
    """Those of `issued_ops` for the integer unit, which also compares and selects."""
    double_ops: float = 0
    """Those for the float64 unit."""
    sfu_ops: float = 0
    """Those for the special function unit, which also converts."""
    jumps: float = 0
    """Those that may jump."""
    shared_requests: float = 0
    constant_requests: float = 0
    barriers: float = 0
    stalls: float = 0
    """The times that a warp must wait for its global loads before it can issue more of them."""
    shared_stalls: float = 0
    """The same for loads from shared and local memory."""
    atomic_stalls: float = 0
    """The same for the results of atomic operations in global memory."""
    shuffles: float = 0
    fences: float = 0
    l1_replays: float = 0
    """Passes through the L1 cache that global requests need beyond one each."""
    scattered_lines: tuple[Scatter, ...] = ()
    """The 128-byte cache lines of loads that are not coalesced, once for each block's load."""
    scattered_turns: float = 0
    """The requests of the busiest of those loads."""
    l2_load_sectors: float = 0
    """Sectors of orderly loads that their block has not loaded before."""
    l2_loads: float = 0
    """The requests that wait for those sectors and the `gathers`. 0 if not known."""
    partial_store_sectors: float = 0
    """The sectors of stores that are not coalesced."""
    partial_store_lines: float = 0
    """The cache lines that those lie in."""
    rewritten_sectors: float = 0
    """Those of coalesced stores, but for the first store to each."""
    contended_stores: tuple[Scatter, ...] = ()
    """Requests in which every block stores to the same sector."""
    scatters: tuple[Scatter, ...] = ()
    """Sectors of disorderly stores."""
    gathers: tuple[Scatter, ...] = ()
    """Sectors of disorderly loads that their block has not loaded before."""
    gathered_bytes: float = 0
    """The part of `memory_bytes` that `gathers` and `scatters` touch."""
    local_bytes: int = 0
    """What each thread uses of local arrays that registers cannot hold."""
    local_load_sectors: float = 0
    local_store_sectors: float = 0
    """Where a warp's lanes are at the same place in their local arrays."""
    local_gathers: float = 0
    local_scatters: float = 0
    """The sectors of loads and of stores where they are not."""
    spills: float = 0
    """Values that are stored and loaded again, for want of registers or around a recursive call."""
    constant_gathers: tuple[Scatter, ...] = ()
    """Those of `constant_reads` that disorderly requests make."""
    constant_bytes: int = 0
    """How much of constant memory the orderly requests range over."""
    texture_passes: float = 0
    """One for each cache line that each group of four lanes fetches from."""
    integer_atomics: tuple[Scatter, ...] = ()
    """Passes in global memory: for each sector, as many as the lanes that want its busiest word."""
    float_atomics: tuple[Scatter, ...] = ()
    repeated_integer_atomics: float = 0
    """Those passes that are for a lane which repeats an address."""
    repeated_float_atomics: float = 0
    shared_integer_atomics: float = 0
    """Passes in shared memory: as many as the lanes that want the busiest bank.

    Lanes that each add 1 to the same word count as one, if the result is not used."""
    shared_float_atomics: float = 0
    """As many as the lanes that want the busiest word. 64-bit integers count here too."""
    queued_swaps: float = 0
    """Swaps on one word that are repeated until they succeed. A lock takes two for each thread."""
    wasted_sectors: float = 0
    """Sectors of global loads and stores, beyond those that their items would fill."""
    conflict_wavefronts: float = 0
    """Wavefronts of shared loads and stores, beyond those that their items would fill."""
    idle_warps: float = 0
    """Warps that touch no memory at all."""
    active_lanes: float = 32
    """The mean, over the instructions issued."""
    registers: int = 0
    """Those that each thread holds, or 0 if they are not known."""
    registers_guessed: bool = False
    """Whether that is an estimate from the source, and not a compiler's count."""
    guessed: bool = False
    """Whether a dry run lacked the data that an address, a branch or a loop's end depends on."""
    feeds_back: bool = False
    """Whether a sampled loop tests its data and then changes it, as a sort does."""
    trend: float = 1
    """The true instructions over those counted, if a sampled loop's turns grow or shrink."""
    instruction_imbalance: Imbalance = BALANCED
    stall_imbalance: Imbalance = BALANCED

    def with_trend(self) -> "KernelWork":
        """With `trend` applied to whatever is done on each turn, and not to distinct data."""
        return self if self.trend == 1 else replace(self.times(self.trend, _ONCE), trend=1)

    def times(self, factor: float, but: Set[str] = frozenset()) -> "KernelWork":
        """The work of so many times the blocks, each with items of its own."""
        scaled: dict[str, Any] = {}
        for name in {field.name for field in fields(self)} - _NOT_TOTALS - but:
            count = getattr(self, name)
            scaled[name] = (
                tuple(each._replace(amount=each.amount * factor) for each in count)
                if isinstance(count, tuple)
                else count * factor
            )
        return replace(self, **scaled)

    @property
    def issued_requests(self) -> float:
        """Those to global memory that the compiled code makes."""
        return max(self.global_requests - self.held_requests, 0)

    @property
    def instructions(self) -> float:
        """All that the warps issue."""
        written = self.float32_ops + self.float64_ops + self.integer_ops + self.special_ops
        shared = self.shared_requests * (1 - self.held_wavefronts / max(self.shared_wavefronts, 1))
        requests = self.issued_requests + shared + max(self.constant_requests - self.held_reads, 0)
        return (self.issued_ops or written) + requests

    @property
    def block_warps(self) -> int:
        return max(1, -(-self.block_threads // WARP_THREADS))

    @property
    def warps(self) -> int:
        return max(self.blocks, 1) * self.block_warps
