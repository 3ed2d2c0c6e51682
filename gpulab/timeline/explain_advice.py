"""The faults that a timeline can show. Each rule sketches the run with its fault mended."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpulab.lines import SourceLine
from gpulab.schedule.costs import WARP_THREADS, interpolate
from gpulab.timeline.explain_sketch import Sketch
from gpulab.timeline.explain_survey import Survey, busy_seconds
from gpulab.timeline.spans import Span, Wait
from gpulab.units import format_rate, format_seconds, format_size

GOOD_STREAMS = 4
GOOD_BLOCK_THREADS = 256


@dataclass(frozen=True)
class Advice:
    """One fault and its cure."""

    cause: str
    """A short fixed name, such as "pageable memory"."""
    finding: str
    change: str
    seconds: float
    """An estimate of the run's time after the change. It ranks advice and is not shown."""
    line: SourceLine | None = None


def pinned(survey: Survey, sketch: Sketch) -> Sketch:
    """`sketch` with all its host memory pinned."""
    upload, download = (survey.copy_seconds(kind, if_pinned=True) for kind in ("h2d", "d2h"))
    return replace(sketch, upload=upload, download=download)


def reblocked(survey: Survey, sketch: Sketch) -> Sketch:
    """`sketch` with a good block size in every launch."""
    kernels = survey.of["kernel"]
    wasted = sum(span.seconds * _wasted_share(span, survey) for span in kernels)
    whole = sum(span.seconds for span in kernels + survey.of["d2d"])
    return replace(sketch, kernel=sketch.kernel * (1 - wasted / whole)) if wasted else sketch


def pageable_memory(survey: Survey) -> Advice | None:
    if not survey.pageable:
        return None
    streams = survey.sketch.streams if survey.draining_waits else len(survey.streams)
    rate = sum(s.nbytes for s in survey.pageable) / max(busy_seconds(survey.pageable), 1e-12)
    return Advice(
        "pageable memory",
        f"Pageable memory limits this run: the driver stages its copies at {format_rate(rate)}, "
        "and the host stands still while it does.",
        "Keep the data in pinned memory, from cuda.pinned_array",
        replace(pinned(survey, survey.sketch), streams=streams).seconds,
        _costliest_line(survey.pageable),
    )


def no_overlap(survey: Survey) -> Advice | None:
    """Whatever keeps chunks from being under way together."""
    sketch, streams = survey.sketch, len(survey.streams)
    if survey.blocked_by_pageable or survey.chunks == 1:
        return None
    spread = replace(sketch, streams=max(streams, GOOD_STREAMS)).seconds
    freed = replace(sketch, streams=streams).seconds
    if streams == 1:
        return _one_stream(survey, spread)
    if survey.strays and sketch.streams < streams and not survey.waits_in_loop:
        finding = (
            "The default stream limits this run: its work takes turns with every other stream's."
        )
        change = "Give this call its chunk's stream too"
        return Advice("default stream", finding, change, freed, _costliest_line(survey.strays))
    if survey.draining_waits and sketch.streams < streams:
        finding = (
            "A wait inside the loop limits this run: the host issues nothing more until the GPU "
            "has run out of work."
        )
        change = "Wait once, after the loop, or only for the buffer that is about to be reused"
        return Advice(
            "wait in the loop", finding, change, freed, _costliest_line(survey.draining_waits)
        )
    if survey.breadth_first:
        finding = (
            "The order of issue limits this run: a stream's first kernel waits for all its uploads."
        )
        change = "Issue each chunk's upload, kernel and download together"
        return Advice("issue order", finding, change, spread, _costliest_line(survey.of["h2d"]))
    finding = (
        f"Too few streams limit this run: {streams} cannot keep both copies and the kernel going."
    )
    return Advice("too few streams", finding, f"Use {GOOD_STREAMS} streams", spread)


def _one_stream(survey: Survey, seconds: float) -> Advice:
    default = survey.streams == {0}
    change = f"Spread the chunks over {GOOD_STREAMS} streams, each with its own buffer"
    if survey.waits_in_loop:
        change += ", and wait only after the loop"
    return Advice(
        "default stream" if default else "one stream",
        f"{'The default stream' if default else 'A single stream'} limits this run: each step "
        "waits for the one before it, so nothing overlaps.",
        change,
        seconds,
        _costliest_line(survey.on_device),
    )


def chunk_size(survey: Survey) -> Advice | None:
    """The least change in the number of chunks that gets nearly all there is to gain."""
    sketch = survey.sketch
    nbytes = survey.scale * max(sum(s.nbytes for s in survey.of[kind]) for kind in ("h2d", "d2h"))
    if not nbytes:
        return _small_launches(survey)
    more_streams = sketch.streams == survey.chunks < GOOD_STREAMS and not survey.blocked_by_pageable
    mended = replace(sketch, streams=GOOD_STREAMS) if more_streams else sketch
    now = max(span.nbytes for span in survey.copies)
    scale = nbytes / max(len(survey.of["h2d"]), len(survey.of["d2h"])) / survey.scale
    times = {
        size: replace(mended, chunks=max(1, sketch.chunks * scale / size)).seconds
        for size in (1 << power for power in range(16, 31))
    }
    good = (size for size, seconds in times.items() if seconds <= 1.02 * min(times.values()))
    size = min(good, key=lambda size: abs(math.log(size / now)))
    change = f"Copy about {format_size(size)} at a time"
    line = _costliest_line(survey.copies)
    if size > now:
        finding = (
            f"Chunks that are too small limit this run: at {format_size(now)}, much of the time "
            "goes to issuing and starting each step."
        )
        return Advice("chunks too small", finding, change, times[size], line)
    finding = "Too few chunks limit this run: " + (
        f"with {sketch.chunks:,.0f}, the first chunk's way in and the last one's way out are a "
        "large part of it, and overlap nothing."
        if sketch.chunks > 1
        else "with all the data in one, no step can overlap another."
    )
    change += f", over {GOOD_STREAMS} streams" if more_streams else ""
    return Advice("chunks too few", finding, change, times[size], line)


def _small_launches(survey: Survey) -> Advice | None:
    kernels = survey.of["kernel"]
    if len(kernels) < 8:
        return None
    mean = format_seconds(sum(span.seconds for span in kernels) / len(kernels))
    return Advice(
        "chunks too small",
        f"Launches that are too small limit this run: at {mean} each, they end before the host "
        "can issue the next.",
        "Do the work in fewer, larger launches",
        replace(survey.sketch, chunks=survey.sketch.chunks / len(kernels)).seconds,
        _costliest_line(kernels),
    )


def block_size(survey: Survey) -> Advice | None:
    poor = [span for span in survey.of["kernel"] if _wasted_share(span, survey)]
    if not poor:
        return None
    worst = max(poor, key=lambda span: span.seconds)
    threads = worst.block_threads or 0
    reason = (
        f"leave lanes of each {WARP_THREADS}-thread warp empty"
        if threads % WARP_THREADS
        else "can end faster than the GPU starts new ones"
    )
    return Advice(
        "block size",
        f"The block size limits this run: blocks of {threads} thread{'s' * (threads != 1)} {reason}.",
        f"Launch blocks of {GOOD_BLOCK_THREADS} threads",
        reblocked(survey, survey.sketch).seconds,
        worst.line,
    )


def _wasted_share(kernel: Span, survey: Survey) -> float:
    """How much of a kernel's time a better block size should save."""
    threads, blocks, profile = kernel.block_threads, kernel.blocks, survey.profile
    if not threads or not blocks or threads >= GOOD_BLOCK_THREADS or not kernel.seconds:
        return 0.0
    if blocks < 8 * (profile.gpu.multiprocessors if profile else 32):
        return 0.0  # too few to fill the card, so their size is beside the point
    empty_lanes = 1 - threads / (math.ceil(threads / WARP_THREADS) * WARP_THREADS)
    if not profile:
        return max(empty_lanes, 0.25 * (threads <= WARP_THREADS))
    gpu, compute = profile.gpu, profile.compute
    if blocks / compute.block_rate < 0.85 * (kernel.seconds - compute.kernel_seconds):
        return empty_lanes
    waves = blocks * threads / (gpu.multiprocessors * gpu.threads_per_multiprocessor)
    at_best = waves * interpolate(compute.wave_seconds, GOOD_BLOCK_THREADS) + compute.kernel_seconds
    return max(empty_lanes, 1 - at_best / kernel.seconds)


def small_grid(survey: Survey) -> Advice | None:
    """Long kernels that leave most multiprocessors without a block."""
    if not survey.profile or survey.chunks > 1:
        return None
    room, sketch = survey.profile.gpu.multiprocessors, survey.sketch
    small = [s for s in survey.of["kernel"] if 0 < (s.blocks or 0) <= room / 2 and s.seconds > 1e-4]
    if not small:
        return None
    worst = max(small, key=lambda span: span.seconds)
    wasted = survey.scale * busy_seconds(small) * (1 - (worst.blocks or 0) / room)
    return Advice(
        "small grid",
        f"The grid limits this run: it keeps {worst.blocks} of the GPU's {room} multiprocessors "
        "busy.",
        f"If the work can be split further, launch at least {8 * room:,} blocks",
        replace(sketch, kernel=max(sketch.kernel - wasted, 0)).seconds,
        worst.line,
    )


def few_readers(survey: Survey) -> Advice | None:
    sketch, reads, profile = survey.sketch, survey.of["read"], survey.profile
    if not profile or len(reads) <= sketch.readers or not sketch.read:
        return None
    each = survey.scale * sum(span.nbytes for span in reads) / sketch.read
    useful = min(
        profile.host.cores, round(profile.host.parallel_read_rate / profile.host.read_rate)
    )
    if each < profile.host.read_rate / 2 or useful <= sketch.readers:
        return None  # the disk or the memory bus is the limit, and more threads would share it
    return Advice(
        "too few readers",
        f"Reading limits this run: one thread takes only {format_rate(each)} from the page cache.",
        f"Read with {useful} threads, not {sketch.readers}",
        replace(sketch, readers=useful).seconds,
    )


def idle_gpu(survey: Survey) -> Advice | None:
    """Time that the host spends on other things, which a timeline shows only as gaps."""
    gaps = [
        (later[0] - earlier[1], later[0]) for earlier, later in itertools.pairwise(survey.stretches)
    ]
    if not gaps:
        return None
    longest, end = max(gaps)
    return Advice(
        "busy host",
        f"The host limits this run: the GPU stands idle for {survey.idle_share:.0%} of it, for up "
        f"to {format_seconds(longest)} at a stretch.",
        "Move the host's own work, such as allocating, compiling or computing, out from between "
        "the calls",
        survey.sketch.seconds,
        next(span.line for span in survey.on_device if span.start == end),
    )


def one_copy_engine(survey: Survey) -> Advice | None:
    if not survey.one_copy_engine:
        return None
    link = survey.profile.link if survey.profile else None
    cost = link.h2d_rate / link.two_way_rate - 1 if link else 0
    return Advice(
        "one copy engine",
        "A single copy engine limits this run: uploads and downloads take turns on it.",
        "Download less, or use a GPU with two copy engines",
        replace(survey.sketch, two_way_cost=cost).seconds,
    )


def _costliest_line(spans: Iterable[Span] | Iterable[Wait]) -> SourceLine | None:
    seconds: dict[SourceLine, float] = defaultdict(float)
    for span in spans:
        if span.line:
            seconds[span.line] += span.end - span.start
    return max(seconds, key=seconds.__getitem__, default=None)
