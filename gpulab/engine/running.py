"""Plans a job, and runs it on whichever loop suits the plan and the device."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceArray
from gpulab.engine import loop
from gpulab.engine.job import EngineJob
from gpulab.engine.plan import Plan
from gpulab.engine.planner import Resources, make_plan
from gpulab.engine.progress import progress_bar
from gpulab.engine.ring import Ring, open_ring
from gpulab.engine.settings import Settings
from gpulab.engine.sinks import Sink
from gpulab.engine.sources import Source
from gpulab.engine.sources.byte_order import warn_if_swapped
from gpulab.engine.sources.warning import warn

_LINUX = sys.platform == "linux"
_SHARE_OF_RAM = 0.75
"""Pinned memory cannot be swapped out, so taking all that is free would stall the machine."""


class FinishedRun(NamedTuple):
    """What a run leaves besides its output."""

    partial: object
    """What `Recipe.reduction` makes the op's value from. None if it has none, and in a dry run."""
    seconds: float


def plan_for(device: Device, job: EngineJob, settings: Settings) -> Plan:
    """The plan for this device and host, as they are now."""

    def spare_ram() -> float:
        return _SHARE_OF_RAM * device.host_memory()

    compiles = _LINUX and os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")
    has_driver = job.tunable and compiles and device.driver() is not None
    machine = Resources(device.profile, device.cores, device.memory().free, spare_ram, has_driver)
    return make_plan(job, settings, machine)


def run(
    device: Device,
    job: EngineJob,
    plan: Plan,
    sources: Sequence[Source],
    destination: Sink | DeviceArray | None,
    progress: bool | str,
) -> FinishedRun:
    """The time is that of the loop: buffers are made and kernels compiled before it starts."""
    sink, target = (destination, None) if isinstance(destination, Sink) else (None, destination)
    label = os.path.basename(sources[0].name)
    bar = progress_bar(progress, label, *map(job.stored_bytes, (plan.chunk_items, plan.items)))
    with open_ring(device, job, plan, target) as ring:
        run_loop = _prepare(ring, sources, sink)
        with bar as report, device.stopwatch() as watch:
            run_loop(report)
            summary = ring.partial()
    for source in sources:
        if source.has_changed():
            warn(
                f"{source.name} changed while it was being read, so the result may mix old and "
                "new items. Unless it was only added to, run again once its writer has finished."
            )
    return FinishedRun(summary, watch.seconds)


def _prepare(
    ring: Ring, sources: Sequence[Source], sink: Sink | None
) -> Callable[[Callable[[int], None]], None]:
    plan = ring.plan
    if plan.tuned and (driver := ring.device.driver()):
        try:
            from gpulab.engine import tuned
        except Exception as error:  # Numba has many ways to fail, and the plan suits either loop.
            warn(
                f"The compiled loop cannot be loaded ({error!s:.200}), so a slower one is used. "
                "Set NUMBA_CACHE_DIR to a folder that you may write in."
            )
        else:
            return tuned.prepare(ring, sources[0], driver)
    for source in sources:
        warn_if_swapped(source)
    # The last chunk may have kernels of its own, and a stream's scratch space an FFT plan.
    firsts = plan.streams if ring.job.recipe.scratch_bytes(plan.chunk_items) else 1
    for chunk in {*range(firsts), plan.chunks - 1} if plan.chunks else ():
        for launch in ring.work(chunk).launches:
            ring.device.compile(launch)
    return partial(loop.run, ring, sources, sink)
