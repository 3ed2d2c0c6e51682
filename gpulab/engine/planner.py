"""Chooses what the caller left on "auto", and refuses what cannot fit."""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

from gpulab.engine.job import Job
from gpulab.engine.plan import Plan, lay_out
from gpulab.engine.settings import Settings
from gpulab.errors import OutOfMemoryError
from gpulab.profiles import Profile
from gpulab.units import GiB, KiB, MiB, format_size

_BLOCK_SIZE = 256
_STREAMS = 4
"""One each for an upload, a kernel and a download, and one to cover the host's delays."""
_MODEST_BYTES = GiB
"""Left to itself, the planner keeps all its buffers under this."""


@dataclass(frozen=True)
class Machine:
    """What there is to work with."""

    profile: Profile
    cores: int
    free_device_bytes: int
    free_host_bytes: float
    has_driver: bool
    """Whether the compiled loop can run here."""


class _Choice(NamedTuple):
    chunk_bytes: int
    streams: int
    readers: int


class _Planner:
    def __init__(self, job: Job, settings: Settings, machine: Machine) -> None:
        self.job, self.settings, self.machine = job, settings, machine
        self.device_limit = min(machine.free_device_bytes, settings.budget_bytes or math.inf)
        self._plans: dict[_Choice, Plan] = {}

    def plan(self, choice: _Choice) -> Plan:
        if choice not in self._plans:
            job, machine = self.job, self.machine
            rest = _writers(job, machine), self.settings.block_size or _BLOCK_SIZE
            plan = lay_out(job, *choice, *rest, tune=machine.has_driver and job.tunable)
            if plan.device_bytes > self.device_limit:  # the portable loop needs less
                plan = lay_out(job, *choice, *rest, tune=False)
            self._plans[choice] = plan
        return self._plans[choice]

    def fits(self, choice: _Choice) -> bool:
        plan, host_limit = self.plan(choice), self.machine.free_host_bytes
        return plan.device_bytes <= self.device_limit and plan.pinned_bytes <= host_limit

    def is_modest(self, choice: _Choice) -> bool:
        plan = self.plan(choice)
        buffers = plan.device_bytes - self.job.resident_bytes + plan.pinned_bytes
        return self.fits(choice) and buffers < _MODEST_BYTES

    def refusal(self, choice: _Choice) -> str:
        plan, limit = self.plan(choice), self.device_limit
        there_is = f"{format_size(limit)} is free"
        if limit == self.settings.budget_bytes:
            there_is = f"memory_budget is {format_size(limit)}"
        if self.job.resident_bytes > limit:
            return (
                f"The array takes {format_size(self.job.resident_bytes)} of GPU memory, and "
                f"{there_is}. Use gpulab.process, which works in chunks, or load part with `count`."
            )
        need = f"{format_size(plan.device_bytes)} of GPU memory, and {there_is}"
        if plan.device_bytes <= limit:
            spare = format_size(self.machine.free_host_bytes)
            need = f"{format_size(plan.pinned_bytes)} of pinned memory, and RAM can spare {spare}"
        streams = f"{plan.streams} stream{'s' * (plan.streams > 1)}"
        chunks = f"Chunks of {format_size(plan.chunk_bytes)} on {streams}"
        return f"{chunks} need {need}. {self._cure(choice)}"

    def _cure(self, choice: _Choice) -> str:
        step = self.job.recipe.frame * self.job.item_bytes
        sizes = range(step, self.plan(choice).chunk_bytes, step)
        fitting = bisect.bisect(
            sizes, False, key=lambda size: not self.fits(choice._replace(chunk_bytes=size))
        )
        if not fitting:
            return "No chunk is small enough: allow more memory, or use fewer streams."
        largest = sizes[fitting - 1]
        return f"The largest chunk_size that fits is {largest} bytes ({format_size(largest)})."


def make_plan(job: Job, settings: Settings, machine: Machine) -> Plan:
    """Start from the fastest choice, and give up speed, cheapest first, until it fits."""
    planner = _Planner(job, settings, machine)
    choice = _Choice(
        settings.chunk_bytes or _chunk_bytes(job, machine.profile),
        settings.streams or _STREAMS,
        settings.readers or _readers(job, machine),
    )
    for field, floor, good_enough in (
        ("chunk_bytes", MiB, planner.is_modest),
        ("readers", 1, planner.is_modest),
        ("chunk_bytes", 64 * KiB, planner.fits),
        ("streams", 1, planner.fits),
        ("chunk_bytes", 1, planner.fits),
    ):
        is_auto = getattr(settings, field) is None
        while is_auto and getattr(choice, field) > floor and not good_enough(choice):
            choice = choice._replace(**{field: getattr(choice, field) // 2})
    if not planner.fits(choice):
        raise OutOfMemoryError(planner.refusal(choice))
    return planner.plan(choice)


def _chunk_bytes(job: Job, profile: Profile) -> int:
    """Each chunk costs a little, and the link idles while the first is fetched: balance the two.

    The cap keeps memory the same for every large source.
    """
    link, reads = profile.link, any(job.staged) or job.writes
    first_rate = profile.host.read_rate if reads else link.h2d_rate
    chunk_seconds = link.copy_seconds + link.handoff_seconds
    best = math.sqrt(max(job.stored_bytes(job.recipe.count), 1) * chunk_seconds * first_rate)
    # Below this, Python would take longer to issue a chunk than the link takes to move it.
    issue_seconds = 2 * profile.host.copy_issue_seconds + profile.host.launch_issue_seconds
    least = max(2 * issue_seconds * link.h2d_rate, MiB)
    return min(2 ** round(math.log2(max(best, least))), 4 * MiB if reads else 32 * MiB)


def _readers(job: Job, machine: Machine) -> int:
    """Twice as many as would keep up alone: threads slow each other down."""
    if not any(job.staged):
        return 1
    profile = machine.profile
    rate = profile.host.write_rate if job.destination == "file" else profile.link.h2d_rate
    cores = machine.cores // 2 if job.destination == "array" else machine.cores
    return max(min(math.ceil(2 * rate / profile.host.read_rate), cores), 2)


def _writers(job: Job, machine: Machine) -> int:
    """A file takes one write at a time; a second thread has the next one ready."""
    if job.destination == "array":
        return max(min(machine.cores // 2, 8), 1)
    return 2 if job.destination == "file" else 1
