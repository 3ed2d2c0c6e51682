"""A kernel's time for a profile with no `memory` section, which knows only bytes and arithmetic.

Exercises are graded on such a profile, so that a better model changes no grade. Leave it as it is.
"""

import math
from dataclasses import replace

from gpulab.profiles.profile import Compute, Profile
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS, KernelTime, interpolate
from gpulab.schedule.occupancy import occupancy
from gpulab.schedule.work import KernelWork

_REQUESTS_IN_FLIGHT = 4
"""A warp sends about this many requests to memory before it must wait for an answer."""
_SECTORS_A_REQUEST = 5
"""What 32 neighbouring floats touch at most."""
OVERLAP = 1.5


def kernel_time(work: KernelWork, profile: Profile) -> KernelTime:
    gpu, compute, blocks = profile.gpu, profile.compute, max(work.blocks, 1)
    warps = blocks * max(1, math.ceil(work.block_threads / WARP_THREADS))
    waves = blocks / (gpu.multiprocessors * occupancy(replace(work, registers=0), gpu).blocks)
    trip = interpolate(compute.wave_seconds, work.block_threads) if work.memory_bytes else 0.0
    missing = min(1.0, work.memory_bytes / max(work.global_sectors * SECTOR_BYTES, 1))
    waiting = trip * max(1.0, work.global_requests * missing / warps / _REQUESTS_IN_FLIGHT)
    integer_ops = work.integer_ops + work.plain_control_ops
    operations = work.float32_ops + work.float64_ops + integer_ops + work.special_ops
    block_life = waiting + operations / warps * compute.operation_seconds
    units = _busiest_unit(work, integer_ops, compute)
    memory = max(_traffic(work, compute), waves * waiting)
    both = (units**OVERLAP + memory**OVERLAP) ** (1 / OVERLAP)
    busy = max(both, blocks / compute.block_rate, waves * block_life)
    uneven = math.ceil(blocks / gpu.multiprocessors) * gpu.multiprocessors / blocks
    return KernelTime(compute.kernel_seconds + trip + max(busy, units * uneven, block_life), busy)


def _busiest_unit(work: KernelWork, integer_ops: float, compute: Compute) -> float:
    issued = work.float32_ops + work.float64_ops + integer_ops + work.global_requests
    return max(
        issued / compute.float32_rate + work.special_ops / compute.special_rate,
        integer_ops / compute.integer_rate,
        work.float64_ops / compute.float64_rate,
        (work.shared_wavefronts + work.global_requests) / compute.wavefront_rate,
        work.constant_reads / compute.constant_rate,
    )


def _traffic(work: KernelWork, compute: Compute) -> float:
    """Distinct bytes come from memory. Scattered requests also fetch the same sectors again."""
    distinct = work.memory_bytes / SECTOR_BYTES
    scattered = work.global_sectors - max(_SECTORS_A_REQUEST * work.global_requests, distinct)
    return max(work.memory_bytes / compute.memory_rate, scattered / compute.sector_rate)
