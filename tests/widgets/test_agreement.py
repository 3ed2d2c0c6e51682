"""One question has one answer: from a widget, from its code and from the lesson's own cells."""

import functools

import nbformat
import numpy as np
import pytest

import gpulab
from gpulab import experiments, widgets
from gpulab.units import KiB, MiB
from tests.widgets.agreement import EXPLORERS, bars, cause, disagreements, run, times_in
from tools.refresh_notebooks import LESSONS

pytestmark = pytest.mark.usefixtures("virtual")
close_to = functools.partial(pytest.approx, rel=0.05)


@pytest.mark.parametrize("name", EXPLORERS)
def test_an_explorer_agrees_with_its_code(name, tmp_path):
    worst, values = max(disagreements(name, 12, tmp_path), key=lambda found: found[0])
    assert worst <= 0.05, values


@pytest.mark.parametrize("chunk_size", ["64KiB", "1MiB", "32MiB"])
@pytest.mark.parametrize(("block_size", "kernel_work"), [(16, 32000), (32, 250), (1024, 0)])
def test_the_pipelines_kernel_takes_as_long_as_its_code(
    chunk_size, block_size, kernel_work, tmp_path
):
    settings = {"chunk_size": chunk_size, "block_size": block_size, "kernel_work": kernel_work}
    explorer = widgets.PipelineExplorer(file_size="32MiB", **settings)
    shown, ran = (
        next(span.seconds for span in timeline.spans if span.kind == "kernel")
        for timeline in (explorer._run.predicted, run(explorer.view.code, tmp_path)["timeline"])
    )
    assert shown == pytest.approx(ran, rel=0.005)


def test_the_code_for_64_gib_runs_in_no_memory(tmp_path):
    explorer = widgets.PipelineExplorer(file_size="64GiB", chunk_size="64KiB")
    timeline = run(explorer.view.code, tmp_path)["timeline"]
    assert timeline.seconds == close_to(explorer._run.predicted.seconds)


def cells_of(lesson, folder, *signs):
    """Run the lesson's imports, and the first cell that holds each of `signs`."""
    (path,) = LESSONS.glob(f"{lesson}_*.ipynb")
    cells = nbformat.read(path, as_version=4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    chosen = [next(source for source in code if sign in source) for sign in signs]
    return run("\n".join([code[0], *chosen]), folder)


def test_lesson_02_and_its_explorers_time_copies_alike(tmp_path):
    signs = "def timed", "def upload_seconds", "pinned_data = ", "def round_trip", "def traced"
    lesson = cells_of("02", tmp_path, *signs)
    explorer = widgets.HostMemoryExplorer()
    for size in (KiB, 256 * KiB, 32 * MiB):
        explorer.set(size=size)
        hosts = (lesson[name][: size // 4] for name in ("data", "pinned_data"))
        assert times_in(explorer.view.words)[::2] == close_to(
            [*map(lesson["upload_seconds"], hosts)]
        )
    for memory, trip in lesson["trips"].items():
        explorer.set(topic="against NumPy", items=2**22, memory=memory)
        assert times_in(explorer.view.words)[1] == close_to(trip.seconds)


def test_lesson_03_and_its_explorer_run_the_same_loop(tmp_path):
    lesson = cells_of("03", tmp_path, "def launch", "def in_chunks")
    explorer = widgets.PipelineExplorer(file_size="32MiB", streams=0, kernel_work=0)
    for chunk_bytes in (128 * KiB, MiB, 8 * MiB, 32 * MiB):
        with gpulab.trace(dry_run=True) as timeline:
            lesson["in_chunks"](gpulab.cuda.pinned_array(8 * MiB, np.float32), chunk_bytes // 4)
        explorer.set(chunk_size=chunk_bytes)
        assert explorer._run.predicted.seconds == close_to(timeline.seconds)
        assert cause(explorer._run.predicted) == cause(timeline)


@pytest.mark.parametrize("memory", ["pageable", "pinned"])
def test_lesson_04_and_its_explorer_run_the_same_loop(tmp_path, memory):
    lesson = cells_of("04", tmp_path, "def busy", "def send", "def pipeline")
    allocate = gpulab.cuda.pinned_array if memory == "pinned" else gpulab.pageable_array
    explorer = widgets.PipelineExplorer(host_memory=memory)
    for chunk_bytes, streams in ((MiB, 3), (16 * MiB, 12), (32 * MiB, 1), (32 * MiB, 3)):
        with gpulab.trace(dry_run=True) as timeline:
            lesson["pipeline"](allocate(64 * MiB, np.float32), chunk_bytes // 4, streams)
        explorer.set(chunk_size=chunk_bytes, streams=streams)
        assert explorer._run.predicted.seconds == close_to(timeline.seconds)
        assert cause(explorer._run.predicted) == cause(timeline)


@pytest.mark.parametrize(
    ("variant", "setting"),
    [
        *(("one_item", {"block_size": threads}) for threads in (32, 256, 1024)),
        ("padded", {"bounds_check": False}),
        ("separate_output", {"output": "separate"}),
        ("loads_first", {"loads": 4}),
        ("float2", {"vector_width": 2}),
        ("float4", {"vector_width": 4}),
    ],
)
def test_lesson_10s_tables_and_its_explorer_give_one_share_of_peak(variant, setting):
    threads = setting.get("block_size", 256)
    row = experiments.saxpy(variant=variant, block_size=threads, items=2**26).row()
    shown = bars(widgets.SaxpyExplorer(**setting).view.charts[0])[-1]
    assert shown == close_to(100 * row["share_of_peak"])
