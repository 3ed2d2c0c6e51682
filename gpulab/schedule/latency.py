"""How long one warp lives: its waits for memory, and its own instructions."""

from typing import NamedTuple

from gpulab.profiles.profile import Compute, Profile
from gpulab.schedule import plain_model
from gpulab.schedule.costs import SECTOR_BYTES, interpolate
from gpulab.schedule.occupancy import SCHEDULERS
from gpulab.schedule.work import KernelWork

_TRIP_BYTES = 8
"""What a thread reads and writes in the yardstick for `wave_seconds`."""


class WarpLife(NamedTuple):
    """Seconds."""

    waiting: float
    """For memory."""
    first_trip: float
    """How long the first wave takes to start, go to memory once, and end."""
    queueing: float
    """The part of `waiting` which other warps' bytes cause."""
    working: float

    @property
    def seconds(self) -> float:
        return self.waiting - self.queueing + self.working


def overlap(compute: Compute) -> float:
    return compute.overlap or plain_model.OVERLAP


def warp_life(work: KernelWork, profile: Profile, resident: float) -> WarpLife:
    """`resident` is the share of the kernel's data that is in the L2 cache already."""
    gpu, compute, memory = profile.gpu, profile.compute, profile.memory
    if not work.memory_bytes:
        return WarpLife(0, 0, 0, _working(work, profile))
    trip, power = interpolate(compute.wave_seconds, work.block_threads), overlap(compute)
    moving = (
        _TRIP_BYTES * gpu.multiprocessors * gpu.threads_per_multiprocessor / compute.memory_rate
    )
    unloaded = max(trip**power - moving**power, 0) ** (1 / power)
    latencies = 0.0, 0.0, trip
    if memory:
        farthest = resident * memory.l2_seconds + (1 - resident) * memory.main_seconds
        latencies = memory.l1_seconds, memory.l2_seconds, farthest
        unloaded = max(unloaded - (memory.main_seconds - farthest), farthest)
    queueing = (1 - resident) * max(trip - unloaded, 0)
    waits = sum(stalls * each for stalls, each in zip(_stalls(work), latencies, strict=True))
    later = max(waits / work.warps - latencies[-1], 0)
    return WarpLife(unloaded + queueing + later, trip, queueing, _working(work, profile))


def _stalls(work: KernelWork) -> tuple[float, float, float]:
    """Those that end in the L1 cache, in L2, and beyond.

    A stall lasts as long as the slowest of its requests, whose sectors tend to miss together.
    """
    from_l2 = work.l2_load_sectors + sum(each.amount for each in work.gathers)
    a_request = max(work.global_sectors / max(work.global_requests, 1), 1)
    if from_l2 and work.l2_loads:
        a_request = from_l2 / work.l2_loads
    stalls = min(work.stalls, work.issued_requests)
    past_l1 = min(stalls, from_l2 / a_request)
    past_l2 = min(past_l1, work.memory_bytes / SECTOR_BYTES / a_request)
    return stalls - past_l1, past_l1 - past_l2, past_l2


def _working(work: KernelWork, profile: Profile) -> float:
    """Each instruction waits for the one before it, but those for indices only for their unit."""
    compute, memory = profile.compute, profile.memory
    usual = compute.operation_seconds
    others = (
        (work.alu_ops, SCHEDULERS * profile.gpu.multiprocessors / compute.integer_rate),
        (work.double_ops, compute.float64_seconds or usual),
        (work.sfu_ops, compute.sfu_seconds or usual),
    )
    seconds = work.instructions * usual + sum(count * (each - usual) for count, each in others)
    extra_passes = work.l1_replays + work.conflict_wavefronts
    seconds += extra_passes * profile.gpu.multiprocessors / compute.wavefront_rate
    if memory:
        # A shuffle goes through the L1 cache's crossbar, and takes as long as a load from there.
        seconds += work.barriers * memory.barrier_seconds + work.shuffles * memory.l1_seconds
    return seconds / work.warps
