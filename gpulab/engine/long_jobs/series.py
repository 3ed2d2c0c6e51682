"""Cuts a job into parts, merges what they give, and saves a checkpoint after each.

The order of the steps is what makes a kill at any moment safe: results reach the disk, then the
checkpoint that claims them; the output gets its name, then the checkpoint goes.
"""

import dataclasses
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from gpulab.devices.current import current
from gpulab.engine.layout import Layout
from gpulab.engine.long_jobs.checkpoint import (
    DRAFT_SUFFIX,
    Checkpoint,
    JobProgress,
    beside,
    checkpoint_for,
)
from gpulab.engine.long_jobs.parts import FinishedPart, LocalRunner, Runner
from gpulab.engine.plan import Plan
from gpulab.engine.progress import progress_bar
from gpulab.engine.request import JobRequest
from gpulab.engine.result import Result
from gpulab.engine.sinks import Sink, arrays, files
from gpulab.engine.sinks.drafts import DraftSink
from gpulab.engine.sources import Source
from gpulab.engine.sources.byte_order import warn_if_swapped
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError
from gpulab.saving import hidden_name
from gpulab.units import GiB, MiB

if TYPE_CHECKING:
    from distributed import Client

_FEWEST_PARTS = 16
_PARTS_A_WORKER = 4
"""So that a slow or lost worker holds up little, and none is idle for long at the end."""
_MOST_PART_CHUNKS = 1024
_MOST_PART_BYTES = 4 * GiB
_MOST_SENT_BYTES = 256 * MiB
"""A part's results, where they come back over the network."""


def process_in_parts(
    request: JobRequest, resume: object, client: "Client | None", show_progress: bool | str
) -> Result:
    """`process`, for a job that can be resumed, or that runs on a cluster, or both."""
    started = time.perf_counter()
    if resume and not isinstance(resume, bool | str | os.PathLike):
        raise GpuLabError(f"resume is {resume!r}. Use True, or a path for a summary's checkpoint.")
    with ExitStack() as stack:
        sources = request.open_sources(stack)
        for source in sources:
            warn_if_swapped(source)
            source.swap_cure = None  # or every part would warn again
        runner = _runner(request, sources, client)
        plan, output, device_kind = runner.outline()
        checkpoint = saved = sink = None
        if resume:
            checkpoint = checkpoint_for(request, resume, sources, output, device_kind)
            saved = checkpoint.load()
        if output:
            sink = stack.enter_context(_sink(request, sources, output, checkpoint, saved))
        if saved and isinstance(sink, DraftSink) and not sink.mark:
            warn(f"{sink.name} is gone or has been changed, so the job starts again.")
            saved = None
        series = _Series(runner, sink, checkpoint, saved or _first_progress(runner, plan, output))
        series.run(request, os.path.basename(sources[0].name), show_progress)
    result = series.result(started)
    if checkpoint:
        checkpoint.remove()
    return result


def _runner(request: JobRequest, sources: Sequence[Source], client: "Client | None") -> Runner:
    if client is None:
        return LocalRunner(current(), request, sources)
    from gpulab.engine.long_jobs.cluster import ClusterRunner

    return ClusterRunner(client, request, sources)


def _sink(
    request: JobRequest,
    sources: Sequence[Source],
    output: Layout,
    checkpoint: Checkpoint | None,
    saved: JobProgress | None,
) -> Sink:
    out = request.out
    if not isinstance(out, str | os.PathLike):
        return arrays.open_array(out, output, request.durable, sources)
    if checkpoint is None:
        path = files.prepare_file(out, output, sources)
        return DraftSink(path, output, request.durable, hidden_name(files.target_of(path)))
    draft = beside(out, DRAFT_SUFFIX)
    for source in sources:
        source.check_not_replaced_by(draft)
    path = files.prepare_file(out, output, sources, draft.stat().st_size if draft.exists() else 0)
    return DraftSink(path, output, True, draft, saved.mark if saved else None, checkpoint.remove)


def _first_progress(runner: Runner, plan: Plan, output: Layout | None) -> JobProgress:
    """A part is whole chunks, so the job has the same chunks as if it were run in one go."""
    parts = max(_FEWEST_PARTS, _PARTS_A_WORKER * runner.at_once)
    limits = [-(-plan.chunks // parts), _MOST_PART_CHUNKS, _MOST_PART_BYTES // plan.chunk_bytes]
    if output and output.count and runner.job.destination != "file":
        limits.append(_MOST_SENT_BYTES * plan.chunks // output.stored_bytes)
    return JobProgress(plan.chunk_bytes, max(min(limits), 1) * plan.chunk_frames)


class _Series:
    """The parts that are left of a job, and what those before them have come to."""

    def __init__(
        self,
        runner: Runner,
        sink: Sink | None,
        checkpoint: Checkpoint | None,
        progress: JobProgress,
    ) -> None:
        self._runner, self._sink, self._checkpoint = runner, sink, checkpoint
        self._job, self._progress, self._first = runner.job, progress, progress.done_frames
        self._finished: list[FinishedPart] = []

    def run(self, request: JobRequest, label: str, show_progress: bool | str) -> None:
        frames, step = self._job.recipe.frames, self._progress.part_frames
        # A job with no frames is one empty part, which gives the summary of nothing.
        starts = range(self._first, max(frames, 1), step)
        parts = [range(start, min(start + step, frames)) for start in starts]
        settings = dataclasses.replace(request.settings, chunk_bytes=self._progress.chunk_bytes)
        with (
            progress_bar(show_progress, label, 1, self._bytes_in(frames)) as report,
            closing(self._runner.run(parts, settings, self._sink)) as finished,
        ):
            report(self._bytes_in(self._first))
            for part in finished:
                self._add(part, report)

    def _add(self, part: FinishedPart, report: Callable[[int], None]) -> None:
        progress, recipe, partial = self._progress, self._job.recipe, part.partial
        if recipe.reduction and progress.done_frames:
            partial = recipe.reduction.merge(progress.partial, partial)
        progress = progress._replace(done_frames=part.frames.stop, partial=partial)
        if self._checkpoint and progress.done_frames < recipe.frames:
            if isinstance(self._sink, DraftSink):
                progress = progress._replace(mark=self._sink.secure(part.result_stop))
            self._checkpoint.save(progress)
        self._progress = progress
        self._finished.append(part._replace(partial=None))
        report(self._bytes_in(progress.done_frames))

    def _bytes_in(self, frames: int) -> int:
        """Stored bytes of the sources that come before this frame."""
        recipe = self._job.recipe
        items = recipe.count if frames == recipe.frames else frames * recipe.frame
        return self._job.stored_bytes(items)

    def result(self, started: float) -> Result:
        sink, recipe, parts = self._sink, self._job.recipe, self._finished
        reduction, partial = recipe.reduction, self._progress.partial
        value = sink.value if sink else reduction and reduction.finish(partial)
        busy: dict[str, float] = defaultdict(float)
        for part in parts:
            busy[part.worker] += part.seconds
        skipped_bytes = self._bytes_in(self._first)
        items = len(recipe.items_of(range(self._first, recipe.frames)))
        chunks = sum(part.plan.chunks for part in parts)
        return Result(
            value,
            max(busy.values()),
            parts[0].basis,
            " and ".join(dict.fromkeys(part.device_name for part in parts)),
            time.perf_counter() - started,
            self._bytes_in(recipe.frames) - skipped_bytes,
            dataclasses.replace(parts[0].plan, items=items, chunks=chunks),
            skipped_bytes,
            len(busy),
        )
