"""The model against 45 runs that CUPTI recorded on an H200."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gpulab.kernels.busy import busy_work
from gpulab.profiles import find_profile
from gpulab.schedule.kernel_model import estimate
from gpulab.schedule.operations import Operation
from gpulab.schedule.timing import Scheduler

RECORDED = json.loads((Path(__file__).parents[1] / "data" / "h200_timelines.json").read_text())


def link_run(memory, chunk_mib, streams):
    """A run whose kernel is trivial, so that it times nothing but the link."""
    wanted = [memory, chunk_mib << 20, streams, 1, "depth"]
    return next(run for run in RECORDED["runs"] if list(run.values())[:5] == wanted)


LINK_RUNS = [link_run("pinned", 64, 1), link_run("pinned", 4, 4), link_run("pageable", 16, 1)]


def recorded_machine():
    """The shipped H200 behind this recording's link, since links differ from host to host."""
    h200 = find_profile("h200")
    in_turn, at_once, pageable = (
        RECORDED["total_bytes"] / run["untraced_ms"] * 1e3 for run in LINK_RUNS
    )
    link = replace(
        h200.link,
        h2d_rate=2 * in_turn,
        d2h_rate=2 * in_turn,
        two_way_rate=at_once,
        pageable_h2d_seconds=((1, 0.5 / pageable),),
        pageable_d2h_seconds=((1, 0.5 / pageable),),
    )
    return replace(h200, link=link)


H200 = recorded_machine()


def work_of(run):
    return busy_work(run["chunk_bytes"] // 4, run["kernel_rounds"], 256)


def predicted_ms(run):
    chunks = range(RECORDED["total_bytes"] // run["chunk_bytes"])
    steps = list(itertools.product(chunks, enumerate(["h2d", "kernel", "d2h"])))
    if run["issue_order"] == "breadth":
        steps.sort(key=lambda step: step[1])
    scheduler = Scheduler(H200)
    for index, (chunk, (_, kind)) in enumerate(steps):
        pageable = run["memory"] == "pageable" and kind != "kernel"
        fields = {"nbytes": run["chunk_bytes"], "pageable": pageable, "work": work_of(run)}
        scheduler.add(Operation(index, kind, chunk % run["streams"], **fields))
    scheduler.drain()
    return scheduler.now * 1e3


def test_whole_runs_meet_the_accuracy_bars():
    runs = [run for run in RECORDED["runs"] if run not in LINK_RUNS]
    errors = [abs(predicted_ms(run) / run["untraced_ms"] - 1) for run in runs]
    assert len(errors) == 42
    assert np.median(errors) <= 0.07
    assert np.quantile(errors, 0.9, method="higher") <= 0.2


def test_each_kernel_alone_takes_what_the_model_says():
    for run in RECORDED["runs"]:
        if run["streams"] == 1:
            times = [end - start for kind, _, start, end in run["spans_us"] if kind == "kernel"]
            predicted = estimate(work_of(run), H200, resident=0).seconds * 1e6
            assert predicted == pytest.approx(np.median(times), rel=0.1, abs=2)
