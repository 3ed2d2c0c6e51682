"""The widgets that time and explore a learner's own kernels."""

import numpy as np
import pytest

import gpulab
from gpulab import cuda, widgets
from gpulab import cupy as cp
from gpulab.widgets.kernel_times import time_chart
from tests.widgets.driving import drive_to_both_ends


@cuda.jit
def gather(x, out, stride):
    i = cuda.grid(1)
    out[i] = x[i * stride] * x[i * stride]


def inspect(stride):
    x, out = cuda.device_array(2**27, np.float32), cuda.device_array(2**24, np.float32)
    return gpulab.inspect_kernel(gather, 2**16, 256, x, out, stride)


def test_times_add_up_a_function_s_kernels_and_leave_out_its_copies(device):
    def twice(x, out, stride):
        for _ in range(2):
            gather[2**16, 256](x, out, stride)
        out[: 2**22].get()

    x, out = cp.empty(2**24, np.float32), cp.empty(2**24, np.float32)
    times = widgets.KernelTimes({"once": gather[2**16, 256], "twice": twice}, x, out, 1)
    assert list(times) == ["once", "twice"]
    assert times.provenance.startswith(device.basis)
    assert "image/svg+xml" in times._repr_mimebundle_()
    if device.kind == "virtual":
        assert times["twice"] == pytest.approx(2 * times["once"], rel=0.05)
        with gpulab.trace(dry_run=True):
            assert times["once"] == pytest.approx(inspect(1).seconds, rel=0.1)


def test_a_time_that_the_model_guesses_is_marked(virtual):
    @cuda.jit
    def count(x, out, stride):
        cuda.atomic.add(out, 0, x[cuda.grid(1) * stride])

    x = cp.empty(2**24, np.float32)
    kernels = {"gather": gather, "count": count}
    times = widgets.KernelTimes({name: k[2**16, 256] for name, k in kernels.items()}, x, x, 1)
    assert list(times) == ["gather", "count"]
    assert ("gather (a guess)" in repr(times), "count (a guess)" in repr(times)) == (False, True)

    def both(stride):
        return {n: gpulab.inspect_kernel(k, 2**16, 256, x, x, stride) for n, k in kernels.items()}

    (view,) = widgets.KernelExplorer(both, {"stride": [1, 0]}).draw(stride=1)
    assert "count: Atomics that meet" in str(view)


def test_a_bar_gives_its_ratio_to_the_best_unless_it_ties():
    chart = time_chart({"best": 3e-4, "tie": 1e-4 + 2e-4, "slow": 7.5e-4}, "predicted")
    assert [box.label for box in chart.boxes] == ["300 µs", "300 µs", "750 µs (2.5x)"]


@pytest.mark.usefixtures("virtual")
@pytest.mark.parametrize(
    ("functions", "says"),
    [
        ([len], "by name"),
        ({"bare": gather}, r"kernel\[blocks, threads\]"),
        ({"idle": lambda: None}, "'idle' launched no kernel"),
    ],
)
def test_what_cannot_be_timed_is_refused(functions, says):
    with pytest.raises(gpulab.GpuLabError, match=says):
        widgets.KernelTimes(functions)


@pytest.mark.usefixtures("virtual")
def test_the_explorer_shows_one_report_with_its_advice():
    views = drive_to_both_ends(widgets.KernelExplorer(inspect, {"stride": [1, 8]}))
    assert "uncoalesced" in views["stride", "last"].words.lower()
    assert "uncoalesced" not in views["stride", "first"].words.lower()
    (opened,), (now, beside) = (views["stride", end].charts[0].boxes for end in ("first", "last"))
    assert now.right > beside.right == opened.right


@pytest.mark.usefixtures("virtual")
def test_the_explorer_puts_several_kernels_under_one_roof():
    def both(stride):
        return {"near": inspect(1), "far": inspect(stride)}

    bars, roof = widgets.KernelExplorer(both, {"stride": [8]}, roofline=True).view.charts
    near, far = roof.lines[-2:]
    assert (near.name, far.name) == tuple(bars.y.ticks.values()) == ("near", "far")
    assert roof.x.first < far.x[0] < near.x[0] < roof.x.last


@pytest.mark.usefixtures("virtual")
def test_the_explorer_says_what_its_function_must_return():
    assert "must return" in widgets.KernelExplorer(lambda n: n, {"n": [1]}).view.problem
