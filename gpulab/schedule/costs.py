"""What one operation costs when it has the machine to itself."""

import bisect
import math
from typing import NamedTuple

from gpulab.profiles.profile import Curve, Gpu, Host, Link, Profile
from gpulab.schedule.operations import Operation
from gpulab.schedule.work import KernelWork

WARP_THREADS = 32
SECTOR_BYTES = 32

_REQUESTS_IN_FLIGHT = 4
"""A warp sends about this many requests to memory before it must wait for an answer."""


class KernelTime(NamedTuple):
    """A kernel's time alone, and the part of it in which no other kernel can use the card."""

    seconds: float
    busy_seconds: float


def issue_seconds(operation: Operation, host: Host) -> float:
    """How long the host takes to make the call."""
    match operation.kind:
        case "h2d" | "d2h" | "d2d":
            return host.numba_copy_issue_seconds if operation.numba else host.copy_issue_seconds
        case "kernel":
            return host.numba_launch_issue_seconds if operation.numba else host.launch_issue_seconds
        case "record" | "wait" | "sync":
            return host.event_issue_seconds
        case "read" | "write":
            return host.job_issue_seconds
    return 0.0


def pageable_seconds(kind: str, nbytes: int, link: Link) -> float:
    """How long an `h2d` or `d2h` copy of pageable memory holds the host."""
    curve = link.pageable_h2d_seconds if kind == "h2d" else link.pageable_d2h_seconds
    return interpolate(curve, nbytes) * max(1.0, nbytes / curve[-1][0])


def interpolate(curve: Curve, x: float) -> float:
    """Straight lines between the points, and level beyond the ends."""
    right = bisect.bisect(curve, (x, math.inf))
    if right in (0, len(curve)):
        return curve[min(right, len(curve) - 1)][1]
    (x0, y0), (x1, y1) = curve[right - 1], curve[right]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def resident_blocks(gpu: Gpu, block_threads: int, shared_bytes: int = 0) -> int:
    """How many blocks one multiprocessor holds at once. Threads are placed in whole warps."""
    by_threads = gpu.threads_per_multiprocessor // (_warps(block_threads) * WARP_THREADS)
    by_shared = gpu.shared_bytes_per_multiprocessor // max(shared_bytes, 1)
    return max(1, min(gpu.blocks_per_multiprocessor, by_threads, by_shared))


def kernel_time(work: KernelWork, profile: Profile) -> KernelTime:
    """A kernel is as slow as its busiest unit, or as its warps' waits if too few share them."""
    gpu, compute = profile.gpu, profile.compute
    blocks = max(work.blocks, 1)
    warps = blocks * _warps(work.block_threads)
    units = max(
        work.float32_ops / compute.float32_rate + work.integer_ops / compute.integer_rate,
        work.float64_ops / compute.float64_rate,
        work.special_ops / compute.special_rate,
        work.shared_wavefronts / compute.wavefront_rate,
        work.constant_reads / compute.constant_rate,
    )
    traffic = max(
        work.memory_bytes / compute.memory_rate, work.global_sectors / compute.sector_rate
    )
    misses = min(1.0, work.memory_bytes / max(work.global_sectors * SECTOR_BYTES, 1))
    trips = max(1.0, work.global_requests * misses / warps / _REQUESTS_IN_FLIGHT)
    operations = work.float32_ops + work.float64_ops + work.integer_ops + work.special_ops
    block_life = trips * interpolate(compute.wave_seconds, work.block_threads)
    block_life += operations / warps * compute.operation_seconds
    slots = gpu.multiprocessors * resident_blocks(gpu, work.block_threads, work.shared_bytes)
    busy = max(units, traffic, blocks / compute.block_rate, blocks / slots * block_life)
    uneven = math.ceil(blocks / gpu.multiprocessors) * gpu.multiprocessors / blocks
    return KernelTime(max(busy, units * uneven, block_life) + compute.kernel_seconds, busy)


def _warps(block_threads: int) -> int:
    return max(1, math.ceil(block_threads / WARP_THREADS))
