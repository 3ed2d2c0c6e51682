"""Rules about overlap: what keeps chunks from being under way together."""

from dataclasses import replace

from gpulab.timeline.explain.advice import Advice, costliest_line
from gpulab.timeline.explain.controls import CODE
from gpulab.timeline.explain.survey import Survey


def no_overlap(survey: Survey) -> Advice | None:
    """Of several faults that each stop all overlap, the first to mend."""
    if survey.blocked_by_pageable or not survey.is_chunked:
        return None
    if len(survey.streams) == 1:
        return _one_stream(survey)
    if survey.sketch.streams < len(survey.streams) and not survey.numbered:
        # Stray calls put all work in single file, so that any wait seems to drain the GPU.
        if survey.strays:
            return _stray_call(survey)
        return _wait_in_loop(survey) if survey.draining_waits else _issue_order(survey)
    if len(survey.streams) >= survey.good_streams:
        return None
    return Advice(
        "too few streams",
        f"Too few streams limit this run: {len(survey.streams)} cannot keep both copies and the "
        "kernel going.",
        f"use {survey.good_streams} streams",
        _seconds_on(survey.good_streams, survey),
        needs=("streams",),
    )


def one_copy_engine(survey: Survey) -> Advice | None:
    if not survey.one_copy_engine:
        return None
    link = survey.profile.link if survey.profile else None
    cost = link.two_way_cost if link else 0
    return Advice(
        "one copy engine",
        "A single copy engine limits this run: uploads and downloads take turns on it.",
        "download less, or " * survey.controls.has(CODE) + "use a GPU with two copy engines",
        replace(survey.sketch, two_way_cost=cost).seconds,
        needs=("copy_engines",),
    )


def _one_stream(survey: Survey) -> Advice:
    default = survey.streams == {0}
    change = f"spread the chunks over {survey.good_streams} streams"
    if survey.controls.has(CODE):
        change += ", each with its own buffer"
        change += ", and wait only after the loop" * survey.waits_in_loop
    return Advice(
        "default stream" if default else "one stream",
        f"{'The default stream' if default else 'A single stream'} limits this run: each step "
        "waits for the one before it, so nothing overlaps.",
        change,
        _seconds_on(survey.good_streams, survey),
        costliest_line(survey.copies),
        ("streams",),
    )


def _stray_call(survey: Survey) -> Advice:
    return Advice(
        "default stream",
        "The default stream limits this run: its work takes turns with every other stream's.",
        "give this call its chunk's stream too",
        _seconds_on(len(survey.streams), survey),
        costliest_line(survey.strays),
    )


def _wait_in_loop(survey: Survey) -> Advice:
    return Advice(
        "wait in the loop",
        "A wait inside the loop limits this run: the host issues nothing more until the GPU has "
        "run out of work.",
        "wait once, after the loop, or only for the buffer that is about to be reused",
        _seconds_on(len(survey.streams), survey),
        costliest_line(survey.draining_waits),
    )


def _issue_order(survey: Survey) -> Advice:
    return Advice(
        "issue order",
        "The order of issue limits this run: a stream's first kernel waits for all its uploads.",
        "issue each chunk's upload, kernel and download together",
        _seconds_on(len(survey.streams), survey),
        costliest_line(survey.of["h2d"]),
    )


def _seconds_on(streams: int, survey: Survey) -> float:
    return replace(survey.sketch, streams=streams).seconds
