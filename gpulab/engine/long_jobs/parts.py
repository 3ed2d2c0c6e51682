"""One part of a job, and running the parts in this process."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from gpulab.devices.base import Device
from gpulab.engine import running
from gpulab.engine.job import EngineJob
from gpulab.engine.layout import Layout
from gpulab.engine.plan import Plan
from gpulab.engine.request import JobRequest
from gpulab.engine.settings import Settings
from gpulab.engine.sinks import Sink
from gpulab.engine.sources import Source
from gpulab.errors import GpuLabError
from gpulab.timeline import Basis


class Outline(NamedTuple):
    """What the whole job comes to on the device that will run it."""

    plan: Plan
    output: Layout | None
    """As it will be stored."""
    device_kind: str


class FinishedPart(NamedTuple):
    """What a part leaves besides its output."""

    frames: range
    partial: object
    result_stop: int
    """The stored byte of the output at which its results end."""
    plan: Plan
    seconds: float
    basis: Basis
    device_name: str
    worker: str = ""


class Runner(Protocol):
    """Something that runs parts: this process, or a cluster."""

    job: EngineJob
    """For its frames and its reduction."""
    at_once: int
    """How many parts it can run at the same time."""

    def outline(self) -> Outline:
        """Check the job, and plan it as a whole."""

    def run(
        self, parts: Sequence[range], settings: Settings, sink: Sink | None
    ) -> Generator[FinishedPart]:
        """Yield each part in order, once its results are in `sink`."""


@dataclass
class LocalRunner:
    """Runs the parts one after another on one device."""

    device: Device
    request: JobRequest
    sources: Sequence[Source]
    at_once: int = 1

    def __post_init__(self) -> None:
        self.job, self.output = self.request.job(self.device, self.sources)

    def outline(self) -> Outline:
        plan = running.plan_for(self.device, self.job, self.request.settings)
        return Outline(plan, self.output, self.device.kind)

    def run(
        self, parts: Sequence[range], settings: Settings, sink: Sink | None
    ) -> Generator[FinishedPart]:
        for frames in parts:
            yield self.run_part(frames, settings, sink)

    def run_part(self, frames: range, settings: Settings, sink: Sink | None) -> FinishedPart:
        device, job = self.device, self.job.part(frames.start, frames.stop)
        plan = running.plan_for(device, job, settings)
        finished = running.run(device, job, plan, self.sources, sink, False)
        for source in self.sources:
            if source.has_changed():
                raise GpuLabError(
                    f"{source.name} changed in mid-run, so the parts of the job would not fit "
                    "together. Run again once its writer has finished."
                )
        how_long = finished.seconds, device.basis, device.source
        return FinishedPart(
            frames, finished.partial, job.result_bytes(frames.stop), plan, *how_long
        )
