"""Sets what an explorer shows beside what its own code gives, over random settings."""

import contextlib
import io
import random
import re
import runpy

import numpy as np
import pytest

from gpulab import RaceError, widgets
from gpulab.charts import palette
from gpulab.timeline.explain import diagnose

SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}


def run(code, folder):
    path = folder / f"pasted_{len(list(folder.iterdir()))}.py"
    path.write_text(code, "utf-8")
    with contextlib.redirect_stdout(io.StringIO()):
        return runpy.run_path(str(path))


def times_in(text):
    found = re.findall(r"([\d.,]+) (ns|µs|ms|s)\b", text)
    return [float(number.replace(",", "")) * SECONDS[unit] for number, unit in found]


def bars(chart):
    return [box.right for box in chart.boxes]


def cause(timeline):
    diagnosis = diagnose(timeline)
    return diagnosis.bound_by, diagnosis.fault and diagnosis.fault.cause


# Each of these yields pairs: a number on show, and the same number from the code.


def pipeline(explorer, view, ran):
    assert cause(explorer._run.predicted) == cause(ran["timeline"]), explorer.values
    yield explorer._run.predicted.seconds, ran["timeline"].seconds


def host_memory(explorer, view, ran):
    topic, times = explorer.values["topic"], times_in(view.words)
    if topic == "one copy":
        yield from zip(times[::2], ran["seconds"].values(), strict=True)
    elif topic == "many copies":
        yield from zip(times, ran["table"]["seconds"], strict=True)
    else:
        yield times[1], ran["seconds"]


def fft(explorer, view, ran):
    topic, table = explorer.values["topic"], ran["table"]
    if topic == "byte swap":
        yield from zip(times_in(view.words.splitlines()[0]), table["seconds"], strict=True)
    elif topic == "plan reuse":
        for chart, scope, scale in zip(
            view.charts, ("call", "end_to_end"), (1e6, 1e3), strict=True
        ):
            seconds = np.multiply(table.where(scope=scope)["seconds"], scale)
            yield from zip(bars(chart), seconds, strict=True)
    else:
        rates = np.divide(table.sorted_by("chunk_size")["rate"], 1e9)
        yield from zip(bars(view.charts[0]), rates, strict=True)


def layout(explorer, view, ran):
    (marked,) = (box for box in view.charts[1].boxes if box.colour == palette.ORANGE)
    yield marked.right, ran["table"].row()["seconds"] * 1e6
    sectors = re.findall(r"(\d+) sectors", view.words)[-1]
    yield int(sectors), ran["report"].counts.global_load_sectors


def table(explorer, view, ran):
    yield from zip(bars(view.charts[0]), np.multiply(ran["table"]["seconds"], 1e3), strict=True)


def texture(explorer, view, ran):
    fetched = view.charts[0].lines[0]
    yield from zip(np.interp(ran["x"], fetched.x, fetched.y), ran["table"]["value"], strict=True)


def bank(explorer, view, ran):
    wavefronts, slowdown = bars(view.charts[1])
    yield wavefronts, ran["report"].counts.shared_load_wavefronts
    yield slowdown, ran["table"].row()["slowdown"]


def tile(explorer, view, ran):
    yield from zip(bars(view.charts[0]), np.divide(ran["table"]["rate"], 1e9), strict=True)
    counts, to_read = ran["report"].counts, re.search(r"(\d+) to read", view.words)[1]
    yield int(to_read), counts.shared_load_wavefronts / counts.shared_load_requests


def saxpy(explorer, view, ran):
    yield bars(view.charts[0])[-1], 100 * ran["table"].row()["share_of_peak"]


EXPLORERS = {
    "PipelineExplorer": pipeline,
    "HostMemoryExplorer": host_memory,
    "FftExplorer": fft,
    "LayoutExplorer": layout,
    "TableExplorer": table,
    "TextureExplorer": texture,
    "BankExplorer": bank,
    "TileExplorer": tile,
    "SaxpyExplorer": saxpy,
}


def random_views(explorer, seed):
    """Leaves out settings that are refused, since they offer no code."""
    choose = random.Random(seed).choice
    while True:
        controls = {name: each for name, each in explorer.controls.items() if name != "map"}
        explorer.set(**{name: choose(each.options)[1] for name, each in controls.items()})
        if explorer.view.code:
            yield explorer.view


def disagreements(name, settings, folder):
    """For each of so many random settings, its largest relative difference."""
    explorer = getattr(widgets, name)()
    for _, view in zip(range(settings), random_views(explorer, seed=1), strict=False):
        if explorer.values.get("barrier") == "off":
            assert "nothing orders them" in view.problem
            with pytest.raises(RaceError):
                run(view.code, folder)
            continue
        pairs = EXPLORERS[name](explorer, view, run(view.code, folder))
        yield max(abs(shown - got) / (abs(got) or 1) for shown, got in pairs), explorer.values
