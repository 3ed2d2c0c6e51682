import numpy as np
import pytest

from gpulab import GpuLabError, RaceError, cuda
from gpulab.experiments.pipeline import PipelineSettings, predict
from gpulab.widgets import Comparison, RaceView
from tests.widgets.driving import drive_to_both_ends

pytestmark = pytest.mark.usefixtures("virtual")


def test_a_comparison_puts_each_run_in_its_own_lanes_on_one_axis():
    slow, fast = (predict(PipelineSettings(streams=streams)) for streams in (1, 2))
    views = drive_to_both_ends(Comparison({"slow": slow, "fast": fast}))
    (chart,) = views["lanes", "last"].charts
    assert list(chart.y.ticks.values()) == [
        *("slow: stream 1", "slow: host waits"),
        *("fast: stream 1", "fast: stream 2", "fast: host waits"),
    ]
    assert chart.x.last == pytest.approx(slow.seconds * 1e3, rel=0.02)


@pytest.mark.parametrize("make", [Comparison, RaceView])
@pytest.mark.parametrize("given", [None, {}, {"a": 1}])
def test_something_else_is_refused(make, given):
    with pytest.raises(GpuLabError, match="takes"):
        make(given)


def download_too_early(host, first, second):
    cuda.to_device(host, stream=first).copy_to_host(np.empty_like(host), stream=first)
    buffer = cuda.to_device(host, stream=first)
    buffer.copy_to_host(cuda.pinned_array_like(host), stream=second)


def refill_too_early(host, first, _second):
    cuda.to_device(host, stream=first)
    host[:] = 1


@pytest.mark.parametrize(
    ("racy", "second"), [(download_too_early, "download"), (refill_too_early, "host access")]
)
def test_both_operations_of_a_race_are_marked_with_their_lines(racy, second):
    host = cuda.pinned_array(1 << 16, np.float32)
    host[:] = 0
    with pytest.raises(RaceError) as caught:
        racy(host, cuda.stream(), cuda.stream())
    for view in drive_to_both_ends(RaceView(caught.value)).values():
        marked = sorted(box.hover for box in view.charts[0].boxes if box.marked)
        assert [hover.splitlines()[0].split(",")[0] for hover in marked] == [second, "upload"]
        assert all("test_timeline_views.py, line" in hover for hover in marked)
        assert all(box.right > box.left for box in view.charts[0].boxes)
        assert view.words == str(caught.value)


def test_a_race_inside_a_kernel_is_told_in_words():
    view = RaceView(RaceError("Threads 1 and 2 collide.")).view
    assert not view.charts
    assert "Threads 1 and 2 collide." in view.words
