"""What a kernel launch asks of a GPU, in counts that are the same on every card."""

from dataclasses import dataclass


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
    """Divisions, roots and transcendental functions."""
