"""The time that the learner's own kernels take, on either device."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab import cuda
from gpulab.charts import Chart, bar_chart
from gpulab.cuda.launching import Dispatcher
from gpulab.devices.current import current, trace
from gpulab.errors import GpuLabError
from gpulab.leniency import always_raised
from gpulab.timeline.explain import is_guessed
from gpulab.timeline.spans import provenance
from gpulab.units import format_seconds

_REPEATS = 5
"""The best of them counts, since another program on the GPU can only add time."""


class KernelTimes(Mapping[str, float]):
    """The seconds that each function's kernels take, by name. A notebook shows them as bars.

    Each function is called several times with `args`, and its uploads and downloads are left out.
    A GPU measures. The virtual GPU predicts from a dry run, so the arrays may be large.
    """

    def __init__(self, functions: Mapping[str, Callable[..., object]], *args: object) -> None:
        named = functions if isinstance(functions, Mapping) else {}
        if not named or any(isinstance(f, Dispatcher) or not callable(f) for f in named.values()):
            raise GpuLabError(
                "KernelTimes takes functions that launch kernels, by name, and then their "
                "arguments, such as KernelTimes({'mine': kernel[blocks, threads]}, x, out)."
            )
        timed = {str(name): _time(name, f, args) for name, f in named.items()}
        self._seconds = {name: seconds for name, (seconds, _) in timed.items()}
        self._labels = {
            name + " (a guess)" * guessed: seconds for name, (seconds, guessed) in timed.items()
        }
        self.provenance = provenance(current().basis, current().source)
        """Whether the times are measured or predicted, and for which card."""

    def __getitem__(self, name: str) -> float:
        return self._seconds[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._seconds)

    def __len__(self) -> int:
        return len(self._seconds)

    def __repr__(self) -> str:
        times = ", ".join(f"{name}: {format_seconds(each)}" for name, each in self._labels.items())
        return f"{times} ({self.provenance})"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return time_chart(self._labels, self.provenance)._repr_mimebundle_()

    def _ipython_display_(self) -> None:
        time_chart(self._labels, self.provenance)._ipython_display_()


def time_chart(seconds: Mapping[str, float], basis: str) -> Chart:
    """A bar for each time, which also says how many times the shortest it is."""
    best = min(seconds.values())
    unit, scale = ("ms", 1e3) if max(seconds.values()) >= 1e-3 else ("µs", 1e6)
    bars = {name: each * scale for name, each in seconds.items()}
    chart = bar_chart("Time in kernels: shorter is better", basis, bars, unit=unit)
    boxes = [
        replace(box, label=format_seconds(each) + _times(each / best))
        for box, each in zip(chart.boxes, seconds.values(), strict=True)
    ]
    return replace(chart, boxes=boxes)


def _times(ratio: float) -> str:
    if math.isclose(ratio, 1, rel_tol=1e-6):  # Equal predictions differ by the clock's rounding.
        return ""
    return f" ({ratio:,.0f}x)" if ratio >= 10 else f" ({ratio:.1f}x)"


@always_raised()
def _time(
    name: str, function: Callable[..., object], args: tuple[object, ...]
) -> tuple[float, bool]:
    """Its kernels' seconds, and whether the model says that it guesses most of them."""
    predicted = current().basis == "predicted"
    if not predicted:
        function(*args)  # to compile its kernels
    with trace(dry_run=predicted) as timeline:
        start, end = cuda.event(), cuda.event()
        start.record()
        for _ in range(_REPEATS):
            function(*args)
        end.record()
        end.synchronize()
        between_events = start.elapsed_time(end) / 1000 / _REPEATS
    if timeline.inferred:
        return between_events, False  # With no CUPTI, a trace lacks CuPy's kernels.
    spans = [span.seconds for span in timeline.spans if span.kind in ("kernel", "d2d")]
    if not spans:
        raise GpuLabError(f"{name!r} launched no kernel, so there is nothing to time.")
    return float(min(map(sum, np.array_split(spans, _REPEATS)))), predicted and is_guessed(timeline)
