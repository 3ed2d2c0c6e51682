"""Upload, kernel, download, a chunk at a time: predicted for any profile, or run on a device.

The data waits in host memory, and each result overwrites its chunk. Every stream has one buffer
on the device, so stream order alone keeps a buffer from being reused too early.
"""

import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gpulab import cuda
from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.errors import GpuLabError, OutOfMemoryError
from gpulab.experiments import numba_pipeline
from gpulab.kernels.busy import ITEM_BYTES, busy_launch, busy_work
from gpulab.profiles import Profile
from gpulab.ram import available_ram
from gpulab.schedule.operations import HOST, Operation
from gpulab.schedule.timing import Scheduler, Timed
from gpulab.schedule.work import KernelWork
from gpulab.timeline import Span, Timeline, Wait
from gpulab.units import MiB, format_size, parse_size

STAGES = ("h2d", "kernel", "d2h")

_SCHEDULED_CHUNKS = 256
"""A longer run is scheduled for about this many chunks in all, and extrapolated."""
_MOST_BLOCKS = 2**31 - 1
_LIMITS = {"streams": (1, 64), "block_size": (1, 1024), "kernel_rounds": (0, 10**9)}


@dataclass(frozen=True)
class PipelineSettings:
    """One way to run the pipeline. Sizes are rounded down to whole float32 items."""

    file_bytes: int = 256 * MiB
    chunk_bytes: int = 32 * MiB
    streams: int = 3
    block_size: int = 256
    kernel_rounds: int = 2000
    """Multiply-adds for each item."""
    pinned: bool = True
    issue_order: Literal["depth", "breadth"] = "depth"
    """Depth first issues a chunk's three steps together. Breadth first issues an upload on each
    stream, then a kernel on each, then a download on each."""
    calls: Literal["raw", "numba", "blocking"] = "raw"
    """Raw calls go straight to the device. The others go through Numba, as a learner's do, and
    "blocking" ones name no stream, so that the host waits for each copy."""

    def __post_init__(self) -> None:
        for name in ("file_bytes", "chunk_bytes"):
            nbytes = parse_size(getattr(self, name), name)
            if nbytes < ITEM_BYTES:
                raise GpuLabError(f"{name} is {nbytes}. Give at least one item: {ITEM_BYTES}.")
            object.__setattr__(self, name, nbytes - nbytes % ITEM_BYTES)
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
                raise GpuLabError(
                    f"{name} is {value!r}. Give a whole number from {least} to {most:,}."
                )
            object.__setattr__(self, name, int(value))
        if self.issue_order not in ("depth", "breadth"):
            raise GpuLabError(f"issue_order is {self.issue_order!r}. Use 'depth' or 'breadth'.")
        if self.calls not in ("raw", "numba", "blocking"):
            raise GpuLabError(f"calls is {self.calls!r}. Use 'raw', 'numba' or 'blocking'.")
        if self.calls == "blocking":
            object.__setattr__(self, "streams", 1)

    @property
    def chunks(self) -> int:
        return math.ceil(self.file_bytes / self.chunk_bytes)

    @property
    def device_bytes(self) -> int:
        """A buffer for each stream that gets a chunk."""
        return min(self.streams * self.chunk_bytes, self.file_bytes)

    @property
    def pinned_bytes(self) -> int:
        return self.file_bytes if self.pinned else 0

    def bytes_of(self, chunk: int) -> int:
        """The last chunk holds only what is left."""
        return min(self.chunk_bytes, self.file_bytes - chunk * self.chunk_bytes)

    def steps(self) -> Iterator[tuple[int, str]]:
        """(chunk, stage), in the order of issue."""
        together = self.streams if self.issue_order == "breadth" else 1
        for first in range(0, self.chunks, together):
            for stage in STAGES:
                for chunk in range(first, min(first + together, self.chunks)):
                    yield chunk, stage


def predict(settings: PipelineSettings, profile: Profile | None = None) -> Timeline:
    """What the model expects of `profile`, by default the current device's. Takes milliseconds."""
    profile = profile or current().profile
    _check_fit(settings, profile.gpu.memory_bytes)
    if settings.bytes_of(0) // ITEM_BYTES > _MOST_BLOCKS * settings.block_size:
        raise GpuLabError(
            f"A chunk would need over {_MOST_BLOCKS:,} blocks, the most that a grid can have. "
            "Use larger blocks or smaller chunks."
        )
    if settings.chunks <= _SCHEDULED_CHUNKS:
        return _schedule(settings, profile)
    # Two runs that fill and drain alike differ only by chunks in the steady state.
    few = _SCHEDULED_CHUNKS // 4 // settings.streams * settings.streams
    short, long = (
        _schedule(replace(settings, file_bytes=chunks * settings.chunk_bytes), profile)
        for chunks in (few, 3 * few)
    )
    chunks_left = settings.file_bytes / settings.chunk_bytes - 3 * few
    return replace(
        long,
        seconds=long.seconds + chunks_left * (long.seconds - short.seconds) / (2 * few),
        omitted_spans=len(STAGES) * settings.chunks - len(long.spans),
        waits=long.waits[:-1],
    )


def measure(settings: PipelineSettings) -> Timeline:
    """Run the pipeline on the current device, and trace it."""
    if settings.calls != "raw":
        return _measure_numba(settings, current())
    pipeline = Pipeline(settings, current())
    with pipeline.device.trace() as timeline:
        pipeline.run()
    return timeline


def _measure_numba(settings: PipelineSettings, device: Device) -> Timeline:
    _check_fit(settings, device.memory().free)
    data, loop = _host_zeros(settings, device), numba_pipeline.LOOPS[settings.issue_order]
    count = min(settings.streams, settings.chunks)
    streams = [0 if settings.calls == "blocking" else cuda.stream() for _ in range(count)]
    chunk_items = settings.bytes_of(0) // ITEM_BYTES
    numba_pipeline.busy[1, 1](cuda.to_device(data[:1]), 0)  # compiles the kernel
    with device.trace() as timeline:
        loop(data, chunk_items, streams, settings.block_size, settings.kernel_rounds)
    # Every call would be put down to the one line of the caller's that led here.
    return replace(timeline, spans=[replace(span, line=None) for span in timeline.spans])


class Pipeline:
    """The loop of raw calls and all that it needs, made ahead so that only the loop is timed."""

    def __init__(
        self, settings: PipelineSettings, device: Device, data: np.ndarray | None = None
    ) -> None:
        """`data` is float32 host memory to work on in place. It defaults to zeros."""
        _check_fit(settings, device.memory().free)
        self.settings, self.device = settings, device
        self.data = _host_zeros(settings, device) if data is None else data
        turns = range(min(settings.streams, settings.chunks))
        self._streams = [device.stream() for _ in turns]
        buffers = [device.allocate(settings.bytes_of(i) // ITEM_BYTES, np.float32) for i in turns]
        self._chunks = []
        for chunk in range(settings.chunks):
            first = chunk * settings.chunk_bytes // ITEM_BYTES
            part = self.data[first : first + settings.bytes_of(chunk) // ITEM_BYTES]
            buffer = buffers[chunk % len(turns)][: part.size]
            launch = busy_launch(buffer, settings.kernel_rounds, settings.block_size)
            self._chunks.append((part, buffer, launch, self._streams[chunk % len(turns)]))
        # The first launch compiles the kernel.
        device.launch(busy_launch(buffers[0][:1], 0, 1), self._streams[0])
        device.synchronize()

    def run(self) -> float:
        """Send all the data through once. Returns the seconds that took on the host's clock."""
        device, steps = self.device, list(self.settings.steps())
        with device.stopwatch() as watch:
            for chunk, stage in steps:
                part, buffer, launch, stream = self._chunks[chunk]
                if stage == "h2d":
                    device.copy(buffer, part, stream, chunk=chunk)
                elif stage == "kernel":
                    device.launch(launch, stream, chunk=chunk)
                else:
                    device.copy(part, buffer, stream, chunk=chunk)
            device.synchronize()
        return watch.seconds


def _schedule(settings: PipelineSettings, profile: Profile) -> Timeline:
    """The log that a run would make, timed. It needs no memory, so any size will do."""
    scheduler, steps = Scheduler(profile), list(settings.steps())
    numba, blocking = settings.calls != "raw", settings.calls == "blocking"
    last = settings.chunks - 1
    works = {size: _work(settings, size) for size in map(settings.bytes_of, (0, last))}
    for index, (chunk, stage) in enumerate(steps):
        stream, nbytes = 0 if blocking else 1 + chunk % settings.streams, settings.bytes_of(chunk)
        operation = Operation(index, stage, stream, numba=numba)
        if stage == "kernel":
            operation.work, operation.name = works[nbytes], "busy"
        else:
            operation.nbytes, operation.pageable = nbytes, not settings.pinned
        scheduler.add(operation)
        if blocking and stage != "kernel":
            scheduler.add(Operation(len(steps) + index, "sync", HOST, after=(index,)))
    issued = scheduler.now
    scheduler.drain()
    timed = sorted(scheduler.finished(), key=lambda done: done.operation.index)
    work, syncs = timed[: len(steps)], timed[len(steps) :]
    origin, seconds = work[0].start, max(done.end for done in work) - work[0].start
    # Only gpulab's own loops tell the device which chunk a call belongs to.
    chunks = [None if numba else chunk for chunk, _ in steps]
    spans = [_span(done, chunk, origin) for done, chunk in zip(work, chunks, strict=True)]
    stops = [(done.start, done.end) for done in syncs] or [(issued, scheduler.now)]
    waits = [Wait(max(start - origin, 0), min(end - origin, seconds)) for start, end in stops]
    waits = [wait for wait in waits if wait.start < wait.end]
    return Timeline("predicted", profile.name, profile, spans, waits, seconds)


def _work(settings: PipelineSettings, nbytes: int) -> KernelWork:
    work = busy_work(nbytes // ITEM_BYTES, settings.kernel_rounds, settings.block_size)
    if settings.calls == "raw":
        return work
    # What the virtual GPU counts in the Numba kernel: wider indexes, and a loop that is unrolled.
    warps, rounds = work.global_requests / 2, settings.kernel_rounds
    return replace(
        work,
        integer_ops=warps,
        plain_control_ops=warps * (11 + rounds / 4),
        issued_ops=warps * (77.75 + 1.31 * rounds),
        alu_ops=warps * (42 + 0.19 * rounds),
        jumps=warps * (6 + 0.06 * rounds),
        stalls=warps,
        l2_loads=warps,
        l2_load_sectors=work.global_sectors / 2,
        footprint_bytes=nbytes,
    )


def _span(done: Timed, chunk: int | None, origin: float) -> Span:
    operation, work = done.operation, done.operation.work
    return Span(
        kind=operation.kind,
        stream=operation.queue,
        start=done.start - origin,
        end=done.end - origin,
        nbytes=operation.nbytes,
        name=operation.name,
        chunk=chunk,
        pageable=operation.pageable,
        blocks=work.blocks if work else None,
        block_threads=work.block_threads if work else None,
    )


def _check_fit(settings: PipelineSettings, room_bytes: int) -> None:
    if settings.device_bytes > room_bytes:
        raise OutOfMemoryError(
            f"The streams' buffers need {format_size(settings.device_bytes)}, and the GPU has "
            f"{format_size(room_bytes)}. Use smaller chunks or fewer streams."
        )


def _host_zeros(settings: PipelineSettings, device: Device) -> np.ndarray:
    room_bytes = available_ram() // 2
    if settings.file_bytes > room_bytes or settings.chunks > 100_000:
        raise GpuLabError(
            f"{format_size(settings.file_bytes)} in {settings.chunks:,} chunks can be predicted, "
            f"but not run here. Keep to {format_size(room_bytes)} and 100,000 chunks."
        )
    count = settings.file_bytes // ITEM_BYTES
    data = (device.allocate_pinned if settings.pinned else np.empty)(count, np.float32)
    data[:] = 0
    return data
