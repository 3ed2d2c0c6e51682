"""A diagnosis in a few plain sentences."""

from gpulab.timeline.explain.advice import Advice
from gpulab.timeline.explain.controls import ANY, CODE, Controls
from gpulab.timeline.explain.diagnosis import Diagnosis, diagnose
from gpulab.timeline.explain.kernel_source import guesses, worst_kernel
from gpulab.timeline.explain.library import notes
from gpulab.timeline.explain.survey import Survey, busy_seconds
from gpulab.timeline.spans import TimelineData
from gpulab.units import format_rate, format_seconds

_BEYOND_TUNING = {
    "link": "only fewer bytes or a faster link would",
    "kernel": "only a cheaper kernel or a faster GPU would",
    "disk": "only fewer bytes or faster storage would",
}
_PARTS = {"link": "the link", "kernel": "the kernel", "disk": "storage"}
_LOOK_INSIDE = (
    "A measured timeline cannot tell whether a kernel could be faster: gpulab.inspect_kernel can."
)


def explain(timeline: TimelineData, controls: Controls = ANY) -> str:
    """A few plain sentences about `timeline`, for a reader who can change `controls`."""
    diagnosis = diagnose(timeline, controls)
    if diagnosis is None:
        return timeline._blind_spot or "Nothing ran on the GPU, so there is nothing to explain."
    survey = diagnosis.survey
    more = [*guesses(survey), *notes(survey, diagnosis.fault)] if controls.has(CODE) else []
    return " ".join([_verdict(timeline, diagnosis, controls), *more])


def is_guessed(timeline: TimelineData) -> bool:
    """Whether `explain` would say that the time of a kernel is less sure than most."""
    return bool(guesses(Survey(timeline)))


def _verdict(timeline: TimelineData, diagnosis: Diagnosis, controls: Controls) -> str:
    distance = _distance(timeline, diagnosis)
    if diagnosis.fault:
        return f"{diagnosis.fault.finding} {distance} {_cure(diagnosis.advice, controls)}"
    can_edit = controls.has(CODE) and diagnosis.survey.controls.has(CODE)
    if can_edit and (worst := worst_kernel(diagnosis.survey)):
        return (
            f"{_cause(timeline, diagnosis)} {distance} {worst.finding} Mending that gains little "
            f"in this run, but would where the kernel counts for more: {worst.change}."
        )
    return f"{_cause(timeline, diagnosis)} {distance} {_outlook(timeline, diagnosis)}"


def _cause(timeline: TimelineData, diagnosis: Diagnosis) -> str:
    """What limits a run that has no fault worth mending."""
    if _is_tiny(diagnosis):
        return "The fixed cost of each call limits this run, as it holds so little work."
    always_computing = diagnosis.bound_by == "kernel" and diagnosis.survey.share("kernel") > 0.9
    if _is_far(timeline, diagnosis) and not always_computing:
        return _idleness(diagnosis.survey)
    return _limit(diagnosis)


def _outlook(timeline: TimelineData, diagnosis: Diagnosis) -> str:
    if _rests_on_unseen_kernels(timeline, diagnosis):
        return _LOOK_INSIDE
    if _is_tiny(diagnosis):
        return "No setting would gain much."
    if _is_far(timeline, diagnosis):
        return "No single change stands out."
    return f"No one setting would gain much: {_BEYOND_TUNING[diagnosis.bound_by]}."


def _is_far(timeline: TimelineData, diagnosis: Diagnosis) -> bool:
    return timeline.seconds > 1.3 * diagnosis.best_seconds


def _rests_on_unseen_kernels(timeline: TimelineData, diagnosis: Diagnosis) -> bool:
    """Whether the best possible time is only that of the reader's kernels as they are."""
    survey = diagnosis.survey
    own = any(not span.library for span in survey.of["kernel"])
    unseen = timeline.basis != "predicted" and not survey.numbered and own
    return unseen and diagnosis.bound_by == "kernel"


def _cure(advice: Advice | None, controls: Controls) -> str:
    if not advice:
        return "The controls here do not reach that."
    if controls != ANY:
        return f"Of the controls here, what would help most: {advice.change}."
    place = f" ({advice.line})" if advice.line else ""
    return f"What would help most: {advice.change}{place}."


def _distance(timeline: TimelineData, diagnosis: Diagnosis) -> str:
    took = f"It takes {format_seconds(timeline.seconds)} ({timeline.provenance})"
    unseen = not diagnosis.fault and _rests_on_unseen_kernels(timeline, diagnosis)
    if unseen or not diagnosis.best_seconds:
        return f"{took}."
    if not timeline.profile and diagnosis.survey.blocked_by_pageable:
        return f"{took}; after `gpulab calibrate`, this will say how far that is from the best."
    ratio = timeline.seconds / diagnosis.best_seconds
    if diagnosis.assumes_mended_kernels:
        best = format_seconds(diagnosis.best_seconds)
        return f"{took}. Once mended, its kernels alone might take about {best}."
    if ratio > 1000:
        return f"{took}, over a thousand times the best possible."
    gap = f"within {max(ratio - 1, 0.01):.0%} of" if ratio < 1.25 else f"{ratio:,.1f} times"
    return (
        f"{took}, {gap} the best possible: {_PARTS[diagnosis.bound_by]} alone needs about "
        f"{format_seconds(diagnosis.best_seconds)}."
    )


def _is_tiny(diagnosis: Diagnosis) -> bool:
    sketch = diagnosis.survey.sketch
    fixed = max(
        (sketch.chunks - 1) * sketch.issue_per_chunk, sketch.chunks * sketch.pauses_per_chunk
    )
    return fixed > diagnosis.best_seconds


def _idleness(survey: Survey) -> str:
    copying, computing = survey.share("h2d", "d2h"), survey.share("kernel", "d2d")
    return (
        f"No one part limits this run: copies fill {copying:.0%} of it, and kernels "
        f"{computing:.0%}."
    )


def _limit(diagnosis: Diagnosis) -> str:
    survey = diagnosis.survey
    if diagnosis.bound_by == "link":
        return f"The link limits this run: copies fill {survey.share('h2d', 'd2h'):.0%} of it."
    if diagnosis.bound_by == "kernel":
        computing = survey.share("kernel", "d2d")
        return f"The kernel limits this run: the GPU computes for {computing:.0%} of it."
    sketch = survey.sketch
    kind = "write" if sketch.write > sketch.read / sketch.readers else "read"
    rate = sum(span.nbytes for span in survey.of[kind]) / busy_seconds(survey.of[kind])
    verb = "written" if kind == "write" else "read"
    return f"The disk, or its cache, limits this run: the file is {verb} at {format_rate(rate)}."
