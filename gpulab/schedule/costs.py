"""What one operation costs when it has the machine to itself."""

import bisect
import math
from typing import NamedTuple

from gpulab.profiles.profile import Compute, Curve, Gpu, Link, Profile
from gpulab.schedule.operations import Operation
from gpulab.schedule.work import KernelWork

WARP_THREADS = 32
SECTOR_BYTES = 32

_INLINE_BYTES = 64 << 10
"""The driver takes a pageable upload this small at once, and queues it like a pinned one."""
_REQUESTS_IN_FLIGHT = 4
"""A warp sends about this many requests to memory before it must wait for an answer."""
_SECTORS_A_REQUEST = 5
"""What 32 neighbouring floats touch at most."""
_OVERLAP = 1.5
"""Arithmetic and memory hide each other only in part: 1 would add their times, and a large
number would take the greater. This one is fitted to the `busy` kernel."""


class KernelTime(NamedTuple):
    """A kernel's time alone, and the part of it in which no other kernel can use the card."""

    seconds: float
    busy_seconds: float


def is_staged(operation: Operation) -> bool:
    """Whether this is a pageable copy that the host must see through, piece by piece."""
    return operation.pageable and (operation.kind == "d2h" or operation.nbytes > _INLINE_BYTES)


def issue_seconds(operation: Operation, profile: Profile) -> float:
    """How long the host takes to make the call."""
    host, link = profile.host, profile.link
    match operation.kind:
        case "h2d" if operation.pageable and not is_staged(operation):
            whole = pageable_seconds("h2d", operation.nbytes, link)
            trip = link.latency_seconds + operation.nbytes / link.h2d_rate
            return host.copy_issue_seconds + max(0.0, whole - trip)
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
    """How long an `h2d` or `d2h` copy of pageable memory takes, from the call to its end."""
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


def held_by_link(time: KernelTime, read: float, written: float, link: Link) -> KernelTime:
    """The time of a kernel that reads and writes so many bytes of mapped host memory."""
    both = min(read, written)
    crossing = both / min(link.two_way_rate, link.h2d_rate, link.d2h_rate)
    crossing += (read - both) / link.h2d_rate + (written - both) / link.d2h_rate
    delay = max(0.0, crossing - time.busy_seconds)
    return KernelTime(time.seconds + delay, time.busy_seconds + delay)


def kernel_time(work: KernelWork, profile: Profile) -> KernelTime:
    """A kernel is as slow as its busiest unit, or as its warps' waits if too few share them."""
    gpu, compute, blocks = profile.gpu, profile.compute, max(work.blocks, 1)
    warps = blocks * _warps(work.block_threads)
    slots = gpu.multiprocessors * resident_blocks(gpu, work.block_threads, work.shared_bytes)
    waves = blocks / slots
    trip = interpolate(compute.wave_seconds, work.block_threads) if work.memory_bytes else 0.0
    waiting = _trips(work, warps) * trip
    operations = work.float32_ops + work.float64_ops + work.integer_ops + work.special_ops
    block_life = waiting + operations / warps * compute.operation_seconds
    units = _busiest_unit(work, compute)
    memory = max(_traffic(work, compute), waves * waiting)
    both = (units**_OVERLAP + memory**_OVERLAP) ** (1 / _OVERLAP)
    busy = max(both, blocks / compute.block_rate, waves * block_life)
    # Blocks are not split, so the multiprocessor with one block more than the others ends last.
    uneven = math.ceil(blocks / gpu.multiprocessors) * gpu.multiprocessors / blocks
    return KernelTime(compute.kernel_seconds + trip + max(busy, units * uneven, block_life), busy)


def _busiest_unit(work: KernelWork, compute: Compute) -> float:
    """Units work side by side, but one scheduler issues the instructions for all of them."""
    issued = work.float32_ops + work.float64_ops + work.integer_ops + work.global_requests
    return max(
        issued / compute.float32_rate + work.special_ops / compute.special_rate,
        work.integer_ops / compute.integer_rate,
        work.float64_ops / compute.float64_rate,
        # Global requests pass through the same cache that holds shared memory.
        (work.shared_wavefronts + work.global_requests) / compute.wavefront_rate,
        work.constant_reads / compute.constant_rate,
    )


def _traffic(work: KernelWork, compute: Compute) -> float:
    """Distinct bytes come from memory. Scattered requests also fetch the same sectors again."""
    distinct = work.memory_bytes / SECTOR_BYTES
    scattered = work.global_sectors - max(_SECTORS_A_REQUEST * work.global_requests, distinct)
    return max(work.memory_bytes / compute.memory_rate, scattered / compute.sector_rate)


def _trips(work: KernelWork, warps: int) -> float:
    """How many times in its life a warp waits for memory."""
    missing = min(1.0, work.memory_bytes / max(work.global_sectors * SECTOR_BYTES, 1))
    return max(1.0, work.global_requests * missing / warps / _REQUESTS_IN_FLIGHT)


def _warps(block_threads: int) -> int:
    return max(1, math.ceil(block_threads / WARP_THREADS))
