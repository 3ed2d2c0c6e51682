"""Which part bounds a run, and which advice would save the most."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from gpulab.timeline.explain import chunks, host, kernel_source, kernels, library, streams
from gpulab.timeline.explain.advice import Advice
from gpulab.timeline.explain.controls import ANY, ENGINE, Controls
from gpulab.timeline.explain.sketch import Part
from gpulab.timeline.explain.survey import Survey
from gpulab.timeline.spans import TimelineData

WORTH_SAYING = 0.08
"""The least share of the time that a change must save to be advised."""

_RULES = (
    host.needless_copies,
    host.pageable_memory,
    streams.no_overlap,
    chunks.chunk_size,
    kernels.block_size,
    kernels.small_grid,
    kernel_source.kernel_fault,
    host.few_readers,
    library.hidden_waits,
    library.temporaries,
)
_LAST_RESORTS = (chunks.chunks_and_more, streams.one_copy_engine)
"""Several changes at once, and another card."""
_MENDS = (
    host.pinned,
    host.well_read,
    kernels.reblocked,
    kernels.regridded,
    kernel_source.rewritten,
    library.fused,
)
"""What the best possible run would have."""


@dataclass(frozen=True)
class Diagnosis:
    """What `explain` says, before it is put into sentences."""

    bound_by: Part
    """The part that would limit the run if all else were perfect."""
    best_seconds: float
    """The time that part needs."""
    fault: Advice | None
    """What costs the run most, whether or not the reader can change it."""
    advice: Advice | None
    """The best change that the reader can make."""
    survey: Survey
    assumes_mended_kernels: bool = False
    """Whether `best_seconds` is for kernels not yet written, and so is an estimate and no bound."""


def diagnose(timeline: TimelineData, controls: Controls = ANY) -> Diagnosis | None:
    """None if the timeline holds no work."""
    if not any(span.seconds > 0 for span in timeline.spans):
        return None
    survey = Survey(timeline)
    # How fast pinned copies would be is a guess without a profile, and no guess is shown.
    ideal = survey.sketch
    if timeline.profile:
        for mend in _MENDS:
            ideal = mend(survey, ideal)
    bound_by, best_seconds = max(ideal.loads.items(), key=lambda load: load[1])
    seconds = max(timeline.seconds, survey.window_seconds)
    mended = bound_by == "kernel" and ideal.kernel < (1 - WORTH_SAYING) * survey.sketch.kernel
    if survey.numbered and (survey.of["read"] or survey.of["write"]):
        survey = survey.limited_to(ENGINE)
    advice = fault = _best_advice(survey, seconds)
    if fault and controls != ANY:
        advice = _best_advice(survey.limited_to(controls), seconds)
    return Diagnosis(bound_by, min(best_seconds, seconds), fault, advice, survey, mended)


def _best_advice(survey: Survey, seconds: float) -> Advice | None:
    accounted = min(seconds, survey.sketch.seconds)
    savings = [(accounted - found.seconds, found) for found in _possible(_RULES, survey)]
    # Time that the sketch cannot account for, and in which nothing runs, is the host's own.
    unaccounted = min(seconds - accounted, survey.scale * sum(lull for lull, _ in survey.lulls))
    if unaccounted > max(seconds / 3, 1e-3):
        savings += [(unaccounted, found) for found in _possible([host.idle_gpu], survey)]
    saving, advice = max(savings, key=lambda pair: pair[0], default=(0, None))
    if saving >= WORTH_SAYING * seconds:
        return advice
    for advice in _possible(_LAST_RESORTS, survey):
        if accounted - advice.seconds >= WORTH_SAYING * seconds:
            return advice
    return None


def _possible(
    rules: Iterable[Callable[[Survey], Advice | None]], survey: Survey
) -> Iterator[Advice]:
    """The advice of each rule that finds a fault which the reader can mend."""
    for rule in rules:
        if (advice := rule(survey)) and survey.controls.has(*advice.needs):
            yield advice
