"""Controls over the learner's own kernels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gpulab.charts import Chart, palette
from gpulab.devices.current import trace
from gpulab.errors import GpuLabError
from gpulab.simt import Report
from gpulab.widgets.controls import keyword_control
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.kernel_times import time_chart

_POINT_COLOURS = (palette.RED, palette.ORANGE, palette.SKY, palette.GREY, palette.YELLOW)


class KernelExplorer(Explorer):
    """The predicted time and limit of some kernels, for each choice of `function`'s arguments.

    `function` returns a report from `inspect_kernel`, or a dict of them by name. It is called in a
    dry run, so its launches may be large. `arguments` gives the values to offer for each keyword.
    With `roofline`, the kernels are also drawn under the card's peaks.
    """

    def __init__(
        self,
        function: Callable[..., Report | Mapping[str, Report]],
        arguments: Mapping[str, Iterable[Any]],
        *,
        roofline: bool = False,
        **values: Any,
    ) -> None:
        if not callable(function) or not isinstance(arguments, Mapping):
            raise GpuLabError(
                "KernelExplorer takes a function and the values to offer for its keywords, such "
                "as KernelExplorer(inspect, {'threads': [64, 256]})."
            )
        self._function, self._roofline = function, roofline
        self._opening_seconds: float | None = None
        super().__init__([keyword_control(*each) for each in arguments.items()], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        with trace(dry_run=True):
            reports = _by_name(self._function(**values))
        first, *others = reports.values()
        seconds = {name: report.seconds for name, report in reports.items()}
        if values == self._opening:
            self._opening_seconds = first.seconds
        elif self._opening_seconds and not others:
            # A lone bar fills its axis, and would never seem to move.
            seconds["as it opened"] = self._opening_seconds
        charts = [time_chart(seconds, first.provenance)]
        if self._roofline:
            charts.append(_one_roofline(reports))
        words = [_summary(name, report) for name, report in reports.items()]
        doubts = [" ".join([f"{name}:", *r.guesses]) for name, r in reports.items() if r.guesses]
        yield View(charts, "\n".join([*words, *(doubts if others else [first.explain()])]))

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "It does not change what limits the time, which is told below."


def _by_name(returned: object) -> Mapping[str, Report]:
    if isinstance(returned, Report):
        return {returned.name: returned}
    named = returned if isinstance(returned, Mapping) else {}
    if not named or not all(isinstance(each, Report) for each in named.values()):
        raise GpuLabError(
            "The function must return the report from gpulab.inspect_kernel, or a dict of them."
        )
    return {str(name): report for name, report in named.items()}


def _summary(name: str, report: Report) -> str:
    fraction = report.occupancy.fraction
    occupancy = f"{fraction:.0%}" if fraction >= 0.01 else "under 1%"
    return (
        f"{name}: the limit is “{report.limited_by}”. Occupancy is {occupancy}, "
        f"with {report.active_lanes:.0f} of 32 lanes active."
    )


def _one_roofline(reports: Mapping[str, Report]) -> Chart:
    """The roof that they share, over a point for each. A roofline's last line is its point."""
    charts = {name: report.roofline() for name, report in reports.items()}
    widest = max(charts.values(), key=lambda chart: chart.x.last)
    if len(charts) == 1:
        return widest
    points = [
        replace(chart.lines[-1], name=name, colour=_POINT_COLOURS[n % len(_POINT_COLOURS)])
        for n, (name, chart) in enumerate(charts.items())
    ]
    return replace(
        widest,
        title="Roofline",
        x=replace(widest.x, first=min(chart.x.first for chart in charts.values())),
        y=replace(widest.y, first=min(chart.y.first for chart in charts.values())),
        lines=[*widest.lines[:-2], *points],
        note="A multiply that feeds an add counts as one operation.",
    )
