"""Rules about how the work is cut up."""

import math
from dataclasses import replace

from gpulab.timeline.explain.advice import GOOD_STREAMS, Advice, costliest_line
from gpulab.timeline.explain.kernels import block_size, reblocked
from gpulab.timeline.explain.sketch import Sketch
from gpulab.timeline.explain.survey import Survey
from gpulab.units import format_seconds, format_size

_SIZES = [1 << power for power in range(16, 31)]


def chunk_size(survey: Survey, sketch: Sketch | None = None) -> Advice | None:
    """Chunks that are too small, or too few. `sketch` stands in for the run as it is."""
    sketch = sketch or survey.sketch
    now = max((span.nbytes for span in survey.copies), default=0)
    if not now:
        return _small_launches(survey)
    # Where every chunk has a stream to itself, more chunks call for more streams.
    more_streams = sketch.streams == survey.chunks < GOOD_STREAMS and not survey.blocked_by_pageable
    size, seconds = _good_size(
        survey, replace(sketch, streams=GOOD_STREAMS) if more_streams else sketch, now
    )
    # The engine is given its size by the line that calls it. A loop's is set where no span shows.
    line = costliest_line(span for span in survey.copies if span.chunk is not None)
    if size > now:
        finding = (
            f"Chunks that are too small limit this run: at {format_size(now)}, much of the time "
            "goes to issuing and starting each step."
        )
        change = f"use larger chunks, of about {format_size(size)}"
        return Advice("chunks too small", finding, change, seconds, line)
    finding = "Too few chunks limit this run: " + (
        f"with {sketch.chunks:,.0f}, the first chunk's way in and the last one's way out are a "
        "large part of it, and overlap nothing."
        if sketch.chunks > 1
        else "with all the data in one, no step can overlap another."
    )
    change = f"use smaller chunks, of about {format_size(size)}"
    change += f", over {GOOD_STREAMS} streams" if more_streams else ""
    return Advice("chunks too few", finding, change, seconds, line)


def chunks_and_more(survey: Survey) -> Advice | None:
    """Where one fault hides another, mending either alone gains nothing."""
    sketch, also = reblocked(survey, survey.sketch), ""
    if survey.chunks > sketch.streams == len(survey.streams) < GOOD_STREAMS:
        sketch, also = replace(sketch, streams=GOOD_STREAMS), f", over {GOOD_STREAMS} streams"
    if blocks := block_size(survey):
        also += f", and {blocks.change}"
    advice = chunk_size(survey, sketch)
    if not advice or not survey.copies or survey.blocked_by_pageable:
        return None
    return replace(advice, change=advice.change + also, line=blocks.line if blocks else advice.line)


def _good_size(survey: Survey, sketch: Sketch, now: int) -> tuple[int, float]:
    """The size nearest to `now` that gets nearly all there is to gain, and the time it gives."""
    copies = max(survey.of["h2d"], survey.of["d2h"], key=lambda spans: sum(s.nbytes for s in spans))
    nbytes = sketch.chunks * sum(span.nbytes for span in copies) / len(copies)
    times = {size: replace(sketch, chunks=max(1, nbytes / size)).seconds for size in _SIZES}
    good = (size for size in _SIZES if times[size] <= 1.02 * min(times.values()))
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
