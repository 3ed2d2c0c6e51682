"""Rules about an array library's calls: waits that the code does not show, and temporaries."""

import bisect
import re
from collections.abc import Iterator
from itertools import pairwise

from gpulab.timeline.explain.advice import Advice, costliest_line
from gpulab.timeline.explain.kernels import less_kernel
from gpulab.timeline.explain.sketch import Sketch
from gpulab.timeline.explain.survey import Survey, busy_seconds, stretches
from gpulab.timeline.spans import Span

_SAVED_SHARE = 2 / 3
"""Of a kernel that reads two arrays and writes a temporary: that write, and the later read."""


def hidden_waits(survey: Survey) -> Advice | None:
    """Reads of a value after which the GPU stands idle, until the host has issued more."""
    if len(survey.hidden_reads) < 3:
        return None
    # The trip to the host and back is the read itself, and the gaps on either side of it.
    reads = {moment for read in survey.hidden_reads for moment in (read.start, read.end)}
    lost = busy_seconds(survey.hidden_reads) + sum(
        min(start - end, survey.longest_call_seconds)
        for (_, end), (start, _) in pairwise(stretches(survey.spans))
        if end in reads or start in reads
    )
    worst = _commonest(survey.hidden_reads)
    return Advice(
        "hidden waits",
        f"Hidden waits limit this run: {_reading(worst)}, and the GPU then stands idle until the "
        f"host issues more. That happens {len(survey.hidden_reads):,} times.",
        "keep such values in device arrays, and read them once at the end, or every so many turns",
        _after_saving(survey, lost),
        worst.line,
    )


def temporaries(survey: Survey) -> Advice | None:
    if not (made := _temporaries(survey)):
        return None
    # Where the host is the slower side, each launch that goes also takes a gap with it.
    starts = [start for start, _ in survey.stretches]
    following = [(span, bisect.bisect_left(starts, span.end)) for span in made]
    gaps = sum(
        min(starts[place] - span.end, survey.longest_call_seconds)
        for span, place in following
        if place < len(starts) and survey.stretches[place - 1][1] <= span.end
    )
    change = "fuse each such expression into one kernel, with @cp.fuse() or a kernel of your own"
    lines = {span.line for span in made}
    if any(span.library == "reduction" and span.line in lines for span in survey.of["kernel"]):
        change += ", but keep reductions such as sum outside cp.fuse, which makes them far slower"
    return Advice(
        "temporaries",
        f"Temporary arrays limit this run: {_making(survey, made)}.",
        change,
        _after_saving(survey, _SAVED_SHARE * sum(span.seconds for span in made) + gaps),
        costliest_line(made),
    )


def fused(survey: Survey, sketch: Sketch) -> Sketch:
    """`sketch` with no temporaries. At best, a fused kernel takes as long as its last step did."""
    return less_kernel(survey, sketch, sum(span.seconds for span in _temporaries(survey)))


def notes(survey: Survey, advised: Advice | None) -> Iterator[str]:
    """Sentences on what is worth knowing, even where something else costs more."""
    cause = advised.cause if advised else ""
    if survey.hidden_reads and cause != "hidden waits":
        read = _commonest(survey.hidden_reads)
        yield f"There is a hidden wait: {_reading(read)}{_at(read.line)}."
    if (made := _temporaries(survey)) and cause != "temporaries":
        place = _at(costliest_line(made))
        yield f"A fused kernel would avoid temporaries: {_making(survey, made)}{place}."
    yield from list(dict.fromkeys(span.caveat for span in survey.spans if span.caveat))[:3]


def _temporaries(survey: Survey) -> list[Span]:
    return [span for span in survey.of["kernel"] if span.temporary]


def _making(survey: Survey, made: list[Span]) -> str:
    does = "1 kernel writes" if len(made) == 1 else f"{len(made):,} kernels each write"
    if survey.measured:  # A profiler sees the kernels, but not their arrays.
        return f"it looks as if {does} an array only for the next one to read"
    return f"{does} an array that the same line then reads back"


def _commonest(reads: list[Span]) -> Span:
    line = costliest_line(reads)
    return next(read for read in reads if read.line == line)


def _reading(read: Span) -> str:
    cause = read.name
    if cause == "bool()" and read.line:
        keyword = re.search(r"\b(if|elif|while|assert)\b", read.line.text)
        cause = f"`{keyword[1]}`" if keyword else cause
    return f"{cause} reads a value from the GPU, so the host waits for all the work before it"


def _at(line: object) -> str:
    return f" ({line})" if line else ""


def _after_saving(survey: Survey, seconds: float) -> float:
    return min(survey.sketch.seconds, survey.scale * survey.window_seconds) - survey.scale * seconds
