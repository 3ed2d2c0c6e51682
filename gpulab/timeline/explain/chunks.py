"""Rules about how the work is cut up."""

import math
from dataclasses import replace

from gpulab.timeline.explain.advice import Advice, costliest_line
from gpulab.timeline.explain.kernels import block_size, reblocked
from gpulab.timeline.explain.sketch import Sketch
from gpulab.timeline.explain.survey import Survey
from gpulab.units import format_seconds, format_size

_SIZES = [1 << power for power in range(16, 31)]


def chunk_size(survey: Survey, sketch: Sketch | None = None) -> Advice | None:
    """Chunks that are too small, or too few. `sketch` stands in for the run as it is."""
    sketch, streams = sketch or survey.sketch, survey.good_streams
    # A chunk's size is that of its input, whatever the size of its result.
    inputs = survey.of["h2d"] if len(survey.of["h2d"]) >= survey.chunks else survey.copies
    now = max((span.nbytes for span in inputs), default=0)
    if not now:
        return _small_launches(survey)
    # Where every chunk has a stream to itself, more chunks call for more streams.
    more_streams = sketch.streams == survey.chunks < streams and _can_add_streams(survey)
    needs = ("chunk_size",)
    nbytes = survey.scale * sum(span.nbytes for span in inputs) * survey.chunks / len(inputs)
    mended = replace(sketch, streams=streams) if more_streams else sketch
    size, seconds = _good_size(survey, mended, now, nbytes)
    # The sketch cannot be trusted to less than the calls of one chunk.
    if size == now or sketch.seconds - seconds < survey.slowest_issue_per_chunk:
        return None
    # The engine is given its size by the line that calls it. A loop's is set where no span shows.
    line = costliest_line(span for span in survey.copies if span.chunk is not None)
    if size > now:
        finding = (
            f"Chunks that are too small limit this run: at {format_size(now)}, much of the time "
            "goes to issuing and starting each step."
        )
        change = f"use larger chunks, of about {format_size(size)}"
        return Advice("chunks too small", finding, change, seconds, line, needs)
    finding = "Too few chunks limit this run: " + (
        f"with {sketch.chunks:,.0f}, the first chunk's way in and the last one's way out are a "
        "large part of it, and overlap nothing."
        if sketch.chunks > 1
        else "with all the data in one, no step can overlap another."
    )
    change = f"use smaller chunks, of about {format_size(size)}"
    change += f", over {streams} streams" if more_streams else ""
    return Advice("chunks too few", finding, change, seconds, line, needs)


def chunks_and_more(survey: Survey) -> Advice | None:
    """Where one fault hides another, mending either alone gains nothing."""
    blocks = block_size(survey) if survey.controls.has("block_size") else None
    sketch = reblocked(survey, survey.sketch) if blocks else survey.sketch
    streams, also = survey.good_streams, ""
    if survey.chunks > sketch.streams == len(survey.streams) < streams and _can_add_streams(survey):
        sketch, also = replace(sketch, streams=streams), f", over {streams} streams"
    if blocks:
        also += f", and {blocks.change}"
    advice = chunk_size(survey, sketch)
    if not advice or not survey.copies or survey.blocked_by_pageable:
        return None
    return replace(advice, change=advice.change + also, line=blocks.line if blocks else advice.line)


def _can_add_streams(survey: Survey) -> bool:
    return survey.controls.has("streams") and not survey.blocked_by_pageable


def _good_size(survey: Survey, sketch: Sketch, now: int, nbytes: float) -> tuple[int, float]:
    """The size nearest to `now` that gets nearly all there is to gain, and the time it gives."""

    def seconds(size: int) -> float:
        chunks = max(1, nbytes / size)
        if size >= now:
            return replace(sketch, chunks=chunks).seconds
        # More chunks are a gamble, so they are charged the most that their calls could cost.
        issue = survey.slowest_issue_per_chunk
        return replace(sketch, chunks=chunks, issue_per_chunk=issue).seconds + issue

    times = {size: seconds(size) for size in survey.controls.choices("chunk_size") or _SIZES}
    good = (size for size in times if times[size] <= 1.02 * min(times.values()))
    size = min(good, key=lambda size: abs(math.log(size / now)))
    return size, times[size]


def _small_launches(survey: Survey) -> Advice | None:
    kernels = survey.of["kernel"]
    if len(kernels) < 8:
        return None
    mean = format_seconds(sum(span.seconds for span in kernels) / len(kernels))
    return Advice(
        "chunks too small",
        f"Launches that are too small limit this run: at {mean} each, they end before the host "
        "can issue the next.",
        "do the work in fewer, larger launches",
        replace(survey.sketch, chunks=survey.sketch.chunks / len(kernels)).seconds,
        costliest_line(kernels),
    )
