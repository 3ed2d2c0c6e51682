"""Which part bounds a run, and which advice would save the most."""

from dataclasses import dataclass

from gpulab.timeline.explain import chunks, host, kernels, streams
from gpulab.timeline.explain.advice import Advice
from gpulab.timeline.explain.sketch import Part
from gpulab.timeline.explain.survey import Survey
from gpulab.timeline.timeline import Timeline

WORTH_SAYING = 0.08
"""The least share of the time that a change must save to be advised."""

_RULES = (
    host.needless_copies,
    host.pageable_memory,
    streams.no_overlap,
    chunks.chunk_size,
    kernels.block_size,
    kernels.small_grid,
    host.few_readers,
)
_LAST_RESORTS = (chunks.chunks_and_more, streams.one_copy_engine)
"""Several changes at once, and another card."""


@dataclass(frozen=True)
class Diagnosis:
    """What `explain` says, before it is put into sentences."""

    bound_by: Part
    """The part that would limit the run if all else were perfect."""
    best_seconds: float
    """The time that part needs."""
    advice: Advice | None
    survey: Survey


def diagnose(timeline: Timeline) -> Diagnosis | None:
    """None if the timeline holds no work."""
    if not any(span.seconds > 0 for span in timeline.spans):
        return None
    survey = Survey(timeline.spans, timeline.waits, timeline.omitted_spans, timeline.profile)
    # How fast pinned copies would be is a guess without a profile, and no guess is shown.
    ideal = survey.sketch
    if timeline.profile:
        for mend in (host.pinned, host.well_read, kernels.reblocked, kernels.regridded):
            ideal = mend(survey, ideal)
    bound_by, best_seconds = max(ideal.loads.items(), key=lambda load: load[1])
    seconds = max(timeline.seconds, survey.window_seconds)
    return Diagnosis(bound_by, min(best_seconds, seconds), _best_advice(survey, seconds), survey)


def _best_advice(survey: Survey, seconds: float) -> Advice | None:
    accounted = min(seconds, survey.sketch.seconds)
    savings = [(accounted - found.seconds, found) for rule in _RULES if (found := rule(survey))]
    # Time that the sketch cannot account for, and in which nothing runs, is the host's own.
    unaccounted = min(seconds - accounted, survey.scale * sum(lull for lull, _ in survey.lulls))
    if unaccounted > max(seconds / 3, 1e-3) and (found := host.idle_gpu(survey)):
        savings.append((unaccounted, found))
    saving, advice = max(savings, key=lambda pair: pair[0], default=(0, None))
    if saving >= WORTH_SAYING * seconds:
        return advice
    for last_resort in _LAST_RESORTS:
        if (advice := last_resort(survey)) and accounted - advice.seconds >= WORTH_SAYING * seconds:
            return advice
    return None
