"""Each diagnosis is tested by following its advice and seeing the time fall."""

import random
import re
from dataclasses import replace

import pytest

from gpulab.experiments.pipeline import PipelineSettings, predict
from gpulab.profiles import find_profile
from gpulab.timeline import Span, Timeline
from gpulab.timeline.explain import diagnose
from gpulab.units import GiB, KiB, MiB, parse_size

PROFILE = find_profile()
TUNED = PipelineSettings(GiB, 8 * MiB, streams=4, kernel_rounds=500)


def follow(advice, settings, profile):
    """The settings and profile that the advice's own words ask for."""
    for pattern, name, read in [
        (r"about (\S+ \w+)", "chunk_bytes", parse_size),
        (r"(\d+) streams", "streams", int),
        (r"blocks of (\d+)", "block_size", int),
        (r"(pinned) memory", "pinned", bool),
    ]:
        if found := re.search(pattern, advice.change):
            settings = replace(settings, **{name: read(found[1])})
    if "two copy engines" in advice.change:
        profile = profile.what_if(copy_engines=2)
    return settings, profile


@pytest.mark.parametrize("knows_the_card", [True, False])
@pytest.mark.parametrize(
    ("cause", "fault", "copy_engines"),
    [
        ("pageable memory", {"pinned": False}, 2),
        ("pageable memory", {"pinned": False, "streams": 1}, 2),
        ("one stream", {"streams": 1}, 2),
        ("too few streams", {"streams": 2, "kernel_rounds": 2000}, 2),
        ("chunks too small", {"chunk_bytes": 64 * KiB}, 2),
        ("chunks too few", {"chunk_bytes": GiB, "streams": 1}, 2),
        ("chunks too few", {"chunk_bytes": GiB // 2, "kernel_rounds": 2000}, 2),
        ("block size", {"block_size": 8, "kernel_rounds": 2000}, 2),
        ("one copy engine", {}, 1),
    ],
)
def test_a_fault_is_found_and_its_cure_works(cause, fault, copy_engines, knows_the_card):
    settings, profile = replace(TUNED, **fault), PROFILE.what_if(copy_engines=copy_engines)
    timeline = predict(settings, profile)
    timeline.profile = profile if knows_the_card else None
    advice = diagnose(timeline).advice
    assert advice.cause == cause
    assert advice.finding in timeline.explain()
    assert predict(*follow(advice, settings, profile)).seconds < 0.92 * timeline.seconds


@pytest.mark.parametrize(
    ("part", "rounds", "helps", "does_not"),
    [("link", 500, "link", "kernel"), ("kernel", 8000, "kernel", "link")],
)
def test_a_well_tuned_run_gets_its_limit_and_no_advice(part, rounds, helps, does_not):
    settings = replace(TUNED, kernel_rounds=rounds)
    timeline = predict(settings, PROFILE)
    diagnosis = diagnose(timeline)
    assert (diagnosis.bound_by, diagnosis.advice) == (part, None)
    assert diagnosis.best_seconds == pytest.approx(timeline.seconds, rel=0.08)
    assert timeline.explain().startswith(f"The {part} limits this run")
    assert "predicted" in timeline.explain()
    faster = {
        "link": predict(settings, PROFILE.what_if(link_rate=2 * PROFILE.link.h2d_rate)),
        "kernel": predict(replace(settings, kernel_rounds=rounds // 2), PROFILE),
    }
    assert faster[helps].seconds < 0.6 * timeline.seconds
    assert faster[does_not].seconds > 0.95 * timeline.seconds


@pytest.mark.parametrize("seed", range(40))
def test_advice_leads_from_anywhere_to_near_the_best(seed):
    rng = random.Random(seed)
    settings = PipelineSettings(
        file_bytes=1 << rng.randint(28, 34),
        chunk_bytes=1 << rng.randint(16, 30),
        streams=rng.choice([1, 2, 3, 8]),
        block_size=rng.choice([8, 32, 48, 256, 1024]),
        kernel_rounds=rng.choice([1, 500, 2000, 8000]),
        pinned=rng.random() < 0.7,
        issue_order=rng.choice(["depth", "breadth"]),
    )
    profile = PROFILE.what_if(copy_engines=rng.choice([1, 2]), link_rate=rng.choice([None, 12e9]))
    timeline = predict(settings, profile)
    while advice := diagnose(timeline).advice:
        settings, profile = follow(advice, settings, profile)
        before, timeline = timeline, predict(settings, profile)
        assert timeline.seconds < 0.97 * before.seconds, advice
    tuned = replace(TUNED, file_bytes=settings.file_bytes, kernel_rounds=settings.kernel_rounds)
    assert timeline.seconds < 1.2 * predict(tuned, profile).seconds


@pytest.mark.parametrize("profile", [PROFILE, None])
@pytest.mark.parametrize(
    "kinds", [["kernel"], ["h2d"], ["d2d", "memset"], ["read"], ["write", "d2h"], ["memset"]]
)
@pytest.mark.parametrize("seconds", [0, 1e-6, 1])
def test_any_spans_at_all_are_explained(kinds, seconds, profile):
    spans = [Span(kind, 0, n * seconds, (n + 1) * seconds) for n, kind in enumerate(kinds)]
    timeline = Timeline("measured", "some GPU", profile, spans, seconds=len(kinds) * seconds)
    assert timeline.explain().endswith(".")
    assert not re.search(r"\b(nan|inf|None)\b", timeline.explain())


def test_an_empty_timeline_says_so():
    assert Timeline("measured", "some GPU").explain().startswith("Nothing ran")


@pytest.mark.parametrize("profile", [PROFILE, None])
def test_staging_that_a_profiler_shows_as_gaps_is_put_down_to_pageable_memory(profile):
    spans = [
        Span(kind, 1 + n % 2, at, at + 25e-6, MiB * (kind != "kernel"), pageable=kind != "kernel")
        for n in range(32)
        for kind, at in [("h2d", n * 6e-4), ("kernel", n * 6e-4 + 5e-5), ("d2h", n * 6e-4 + 1e-4)]
    ]
    timeline = Timeline("measured", "some GPU", profile, spans, seconds=spans[-1].end)
    assert diagnose(timeline).advice.cause == "pageable memory"
