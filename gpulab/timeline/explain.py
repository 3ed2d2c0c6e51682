"""A timeline in words: what limits the run, how far it is from the best, and what to change."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpulab.timeline import explain_advice as rules
from gpulab.timeline.explain_advice import Advice
from gpulab.timeline.explain_sketch import Part
from gpulab.timeline.explain_survey import Survey, busy_seconds
from gpulab.units import format_rate, format_seconds

if TYPE_CHECKING:
    from gpulab.timeline.timeline import Timeline

WORTH_SAYING = 0.1
"""The least share of the time that a change must save to be advised."""

_RULES = (
    rules.pageable_memory,
    rules.no_overlap,
    rules.chunk_size,
    rules.block_size,
    rules.small_grid,
    rules.few_readers,
)
_BEYOND_TUNING = {
    "link": "only fewer bytes or a faster link would",
    "kernel": "only a cheaper kernel or a faster GPU would",
    "disk": "only fewer bytes or faster storage would",
}


@dataclass(frozen=True)
class Diagnosis:
    """What `explain` says, before it is put into sentences."""

    bound_by: Part
    """The part that would limit the run if all else were perfect."""
    best_seconds: float
    """The time that part needs."""
    advice: Advice | None
    survey: Survey


def explain(timeline: "Timeline") -> str:
    """A few plain sentences about `timeline`."""
    diagnosis = diagnose(timeline)
    if diagnosis is None:
        return "Nothing ran on the GPU, so there is nothing to explain."
    advice, distance = diagnosis.advice, _distance(timeline, diagnosis)
    if advice:
        place = f" ({advice.line})" if advice.line else ""
        change = advice.change[0].lower() + advice.change[1:]
        return f"{advice.finding} {distance} What would help most: {change}{place}."
    if _is_tiny(diagnosis):
        return (
            f"The fixed cost of each call limits this run, as it holds so little work. {distance} "
            "No setting would gain much."
        )
    beyond = _BEYOND_TUNING[diagnosis.bound_by]
    return f"{_limit(diagnosis)} {distance} No setting would gain much: {beyond}."


def diagnose(timeline: "Timeline") -> Diagnosis | None:
    """None if the timeline holds no work."""
    if not any(span.seconds > 0 for span in timeline.spans):
        return None
    survey = Survey(timeline.spans, timeline.waits, timeline.omitted_spans, timeline.profile)
    # How fast pinned copies would be is a guess without a profile, and no guess is shown.
    ideal = survey.sketch
    if timeline.profile:
        ideal = rules.reblocked(survey, rules.pinned(survey, ideal))
    bound_by, best_seconds = max(ideal.loads.items(), key=lambda load: load[1])
    seconds = max(timeline.seconds, survey.window_seconds)
    return Diagnosis(bound_by, min(best_seconds, seconds), _best_advice(survey, seconds), survey)


def _best_advice(survey: Survey, seconds: float) -> Advice | None:
    accounted = min(seconds, survey.sketch.seconds)
    savings = [(accounted - found.seconds, found) for rule in _RULES if (found := rule(survey))]
    # Time that the sketch cannot account for, and in which the GPU has no work, is the host's own.
    unaccounted = min(seconds - accounted, survey.idle_share * seconds)
    if unaccounted > max(seconds / 3, 1e-3) and (found := rules.idle_gpu(survey)):
        savings.append((unaccounted, found))
    saving, advice = max(savings, key=lambda pair: pair[0], default=(0, None))
    if saving >= WORTH_SAYING * seconds:
        return advice
    # Another card is the last resort.
    advice = rules.one_copy_engine(survey)
    return advice if advice and accounted - advice.seconds >= WORTH_SAYING * seconds else None


def _is_tiny(diagnosis: Diagnosis) -> bool:
    sketch = diagnosis.survey.sketch
    per_chunk = max(sketch.issue_per_chunk, sketch.pauses_per_chunk)
    return sketch.chunks * per_chunk > diagnosis.best_seconds


def _limit(diagnosis: Diagnosis) -> str:
    survey = diagnosis.survey
    if diagnosis.bound_by == "link":
        return f"The link limits this run: copies fill {survey.share('h2d', 'd2h'):.0%} of it."
    if diagnosis.bound_by == "kernel":
        return f"The kernel limits this run: the GPU computes for {survey.share('kernel', 'd2d'):.0%} of it."
    sketch = survey.sketch
    kind = "write" if sketch.write > sketch.read / sketch.readers else "read"
    rate = sum(span.nbytes for span in survey.of[kind]) / busy_seconds(survey.of[kind])
    verb = "written" if kind == "write" else "read"
    return f"The disk, or its cache, limits this run: the file is {verb} at {format_rate(rate)}."


def _distance(timeline: "Timeline", diagnosis: Diagnosis) -> str:
    took = f"It takes {format_seconds(timeline.seconds)} ({timeline.provenance})"
    if not diagnosis.best_seconds:
        return f"{took}."
    ratio = timeline.seconds / diagnosis.best_seconds
    gap = f"within {max(ratio - 1, 0.01):.0%} of" if ratio < 1.25 else f"{ratio:,.1f} times"
    return (
        f"{took}, {gap} the best possible: the {diagnosis.bound_by} alone needs about "
        f"{format_seconds(diagnosis.best_seconds)}."
    )
