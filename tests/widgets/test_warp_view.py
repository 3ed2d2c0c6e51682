import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError, cuda
from gpulab.charts import palette
from gpulab.widgets import WarpView
from gpulab.widgets.warp_charts import cost_in_words
from tests.widgets.driving import drive_to_both_ends

pytestmark = pytest.mark.usefixtures("virtual")

TABLE = np.arange(8, dtype=np.float32)


@cuda.jit
def everything(x, y, stride):
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile = cuda.shared.array(2048, np.float32)
    table = cuda.const.array_like(TABLE)
    if i < y.size:
        tile[t * stride] = x[i * stride] + x[i] + table[t % 4]
        for k in range(3):
            y[i] += x[i + 64 * k]


def view_of(stride, **values):
    x, y = np.ones(8000, np.float32), np.ones(150, np.float32)
    return WarpView(gpulab.inspect_kernel(everything, 3, 64, x, y, stride), **values)


def test_every_control_reaches_both_ends():
    views = drive_to_both_ends(view_of(2))
    assert "not seen to make visit 3" in views["visit", "last"].problem
    assert views["block", "first"].charts != views["block", "last"].charts


@pytest.mark.parametrize(("stride", "sectors", "used"), [(1, 4, 100), (2, 8, 50), (32, 32, 12)])
def test_each_access_of_a_line_shows_its_sectors_and_its_waste(stride, sectors, used):
    strided, neighbours, *_ = view_of(stride).view.charts
    assert strided.title == f"Global load of x: {sectors} sectors, {used}% of their bytes used"
    assert sum(box.colour == palette.GREY for box in strided.boxes) == sectors
    assert [box.label for box in strided.boxes if box.label] == list(map(str, range(32)))
    assert "4 sectors" in neighbours.title


@pytest.mark.parametrize(("stride", "held_up"), [(1, 0), (2, 16), (3, 0), (32, 31)])
def test_lanes_that_collide_pile_up_in_their_bank(stride, held_up):
    banks = view_of(stride).view.charts[-1]
    assert sum(box.colour == palette.RED for box in banks.boxes) == held_up
    for box in banks.boxes:
        assert round((box.left + box.right) / 2) == int(box.label) * stride % 32


def test_lanes_that_read_one_constant_share_a_box():
    reads = view_of(1).view.charts[2]
    assert [box.label for box in reads.boxes] == ["0+", "1+", "2+", "3+"]


def test_a_loop_is_followed_a_visit_at_a_time():
    explorer = view_of(1)
    last_line = explorer.controls["line"].options[-1][1].number
    charts = view_of(1, line=last_line, visit=3).view.charts
    (load,) = (chart for chart in charts if "of x" in chart.title)
    assert list(load.x.ticks.values()) == ["16", "17", "18", "19"]


def test_a_ragged_warp_shows_only_the_lanes_that_took_part():
    assert sum(bool(box.label) for box in view_of(1, block=2).view.charts[0].boxes) == 22
    assert view_of(1, block=2, warp=1).view.problem


def test_what_cannot_be_shown_is_refused():
    @cuda.jit
    def idle(x):
        pass

    with pytest.raises(GpuLabError, match="touched no memory"):
        WarpView(gpulab.inspect_kernel(idle, 1, 1, np.ones(1)))
    with pytest.raises(GpuLabError, match="inspect_kernel"):
        WarpView(idle)


def test_only_a_cost_that_reads_as_one_is_singular():
    words = [cost_in_words(cost, "reads") for cost in (1, 1.001, 1.5, 32)]
    assert words == ["1 read", "1 read", "1.5 reads", "32 reads"]
