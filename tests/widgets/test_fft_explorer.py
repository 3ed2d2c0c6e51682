import numpy as np
import pytest

from gpulab import experiments
from gpulab.widgets import FftExplorer
from tests.widgets.driving import check_view, drive_to_both_ends

TOPICS = {
    "spectrogram": {"byte_order", "batch", "padding", "fft_size"},
    "byte swap": {"size"},
    "plan reuse": {"chunk_size"},
    "read or map": {"cache"},
}


def drawn(view):
    return [(chart, chart.raster and chart.raster.address()) for chart in view.charts]


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topics_controls_change_its_chart(virtual, topic):
    explorer = FftExplorer(topic=topic)
    views = drive_to_both_ends(explorer)
    assert all(view.charts for view in views.values())
    changing = {n for n in explorer.controls if drawn(views[n, "first"]) != drawn(views[n, "last"])}
    assert changing == {"topic", *TOPICS[topic]}


@pytest.mark.parametrize("fft_size", [32, 128, 512])
def test_with_no_mistake_the_pictures_agree_and_show_the_hum(virtual, fft_size):
    view = FftExplorer(fft_size=fft_size).view
    ours, true = (chart.raster.shares for chart in view.charts)
    assert np.abs(ours - true).mean() < 1e-3
    hertz = np.linspace(view.charts[0].y.last, 0, len(ours))
    assert hertz[ours.mean(axis=1).argmax()] == 512
    assert ": 0 of " in view.charts[0].title
    assert not view.problem


@pytest.mark.parametrize(
    ("mistake", "wrong", "told"),
    [
        ({"byte_order": "as stored"}, 256, "last byte"),
        ({"batch": "bytes"}, 192, "has 64 frames, but the plan is told 256"),
        ({"padding": 0}, 255, "writes 512 B past the end"),
    ],
)
def test_each_mistake_is_counted_and_explained(virtual, mistake, wrong, told):
    view = FftExplorer(**mistake).view
    assert f"{wrong} of 256 frames are wrong" in view.charts[0].title
    assert told in view.problem


def test_the_bars_are_the_experiments_times(virtual):
    charts = FftExplorer(topic="plan reuse", chunk_size="4MiB").view.charts
    table = experiments.fft_plans(fft_size=128, chunk_size="4MiB")
    for chart, scope, scale in zip(charts, ("call", "end_to_end"), (1e6, 1e3), strict=True):
        seconds = [box.right / scale for box in chart.boxes]
        assert seconds == pytest.approx(table.where(scope=scope)["seconds"])


@pytest.mark.parametrize("topic", list(TOPICS)[1:])
def test_a_gpu_measures(gpu, topic):
    assert check_view(FftExplorer(topic=topic)).charts[0].basis.startswith("measured on")
