"""SAXPY's levers, alone and combined, beside the "load" that says so little about them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gpulab.charts import Axis, Chart, bar_chart, palette
from gpulab.experiments import gpu_load, kernel_source, saxpy_levers
from gpulab.units import format_rate, format_seconds
from gpulab.widgets.cells import call, cell, in_cuda_c
from gpulab.widgets.controls import Control, doublings
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.timings import Case, Timings

_WIDTHS = {1: "float", 2: "float2", 4: "float4"}
_CHECKS = {True: "kept", False: "padded away"}
_OUTPUTS = {"in_place": "in place", "separate": "separate"}
_CONTROLS = (
    Control("block_size", "Block size", doublings(32, 1024), 256, "{} threads".format),
    Control("loads", "Loads a thread", doublings(1, 8), 1),
    Control("vector_width", "Load width", list(_WIDTHS), 1, _WIDTHS.__getitem__, "buttons"),
    Control("spacing", "Spacing", ("strided", "neighbours"), "strided", kind="buttons"),
    Control("bounds_check", "Bounds check", list(_CHECKS), True, _CHECKS.__getitem__, "buttons"),
    Control("output", "Output", list(_OUTPUTS), "in_place", _OUTPUTS.__getitem__, "buttons"),
)
_PLAIN = {control.name: control.default for control in _CONTROLS}
_JOBS = {
    "one thread, spinning": {"work": "spinning_thread"},
    "100 items": {"work": "100_items"},
    "float4, all items": {"work": "full_launch"},
}


class SaxpyExplorer(Explorer):
    """The share of peak bandwidth that SAXPY reaches, with each lever alone and all together.

    The controls are `block_size`, `loads`, `vector_width`, `spacing`, `bounds_check` and `output`.
    Keywords set them, and `show` names the ones to show.
    """

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        self._levers, self._load = Timings(saxpy_levers), Timings(gpu_load)
        super().__init__(_CONTROLS, show=show, **values)

    def draw(self, **values: Any) -> Iterator[View | None]:
        cases = _alone_and_together(values)
        yield from self._levers.fetch(cases.values())
        if problem := self._levers.refusal(*cases.values()):
            yield View(problem=problem)
            return
        view = View([self._shares(cases)], self._summary(values), _code(values))
        if self._load.must_measure(_JOBS.values()):
            yield view
        yield from self._load.fetch(_JOBS.values())
        if problem := self._load.refusal(*_JOBS.values()):
            yield replace(view, problem=problem)
        else:
            yield replace(view, charts=[*view.charts, self._loads()])

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "Either way, memory is kept about as busy, and only that counts."

    def _shares(self, cases: Mapping[str, Case]) -> Chart:
        bars = {name: 100 * self._levers.of(case, "share_of_peak") for name, case in cases.items()}
        title = "Share of the memory's peak bandwidth"
        chart = bar_chart(title, self._levers.basis, bars, unit="%", mark=list(bars)[-1])
        return replace(
            chart,
            x=Axis("% of peak", 0, 100),
            note="Plain is one float a thread, in blocks of 256.",
        )

    def _loads(self) -> Chart:
        bars = {}
        for job, case in _JOBS.items():
            bars[f"{job}: “load”"] = 100 * self._load.of(case, "utilization")
            bars[f"{job}: bandwidth"] = 100 * self._load.of(case, "share_of_peak")
        title = "“Load” beside share of peak bandwidth, for three fixed jobs run in a loop"
        chart = bar_chart(title, self._load.basis, bars, unit="%")
        colours = [palette.GREY, palette.BLUE] * len(_JOBS)
        boxes = [replace(box, colour=c) for box, c in zip(chart.boxes, colours, strict=True)]
        return replace(chart, x=Axis("%", 0, 100), boxes=boxes, height=22 * len(boxes))

    def _summary(self, values: Case) -> str:
        seconds, rate = (self._levers.of(values, column) for column in ("seconds", "rate"))
        in_flight = 2 * 4 * values["vector_width"] * values["loads"]
        words = (
            f"Each thread loads {in_flight} bytes before it stores any. A launch takes "
            f"{format_seconds(seconds)}, at {format_rate(rate)}. That is long enough for Python to "
            "queue the next, so a loop of them would show a “load” near 100%, however slow."
        )
        if values["spacing"] != _PLAIN["spacing"] and values["loads"] == 1:
            words += "\nSpacing means nothing until a thread makes two loads or more."
        return words


def _alone_and_together(values: Case) -> dict[str, Case]:
    """The plain kernel, then each lever that has been moved, and last of all the setting."""
    alone = {
        f"{lever.label.lower()}: {lever.show(value)}": _PLAIN | {lever.name: value}
        for lever in _CONTROLS
        if (value := values[lever.name]) != lever.default
    }
    if len(alone) < 2:
        return {"plain": _PLAIN, **alone}
    return {"plain": _PLAIN, **{f"only {k}": v for k, v in alone.items()}, "together": values}


def _code(values: Case) -> str:
    width, loads, threads = values["vector_width"], values["loads"], values["block_size"]
    flags = f"{values['spacing'] == 'strided'}, {values['bounds_check']}".lower()
    items, out = width * loads * threads, "y" if values["output"] == "in_place" else "out"
    kernel = (
        f"{kernel_source('saxpy_levers.cu')}\n// On the host:\n"
        f"// levers<{width}, {loads}, {flags}><<<(n + {items - 1}) / {items}, {threads}>>>"
        f"(n, a, x, y, {out});"
    )
    return cell(in_cuda_c(kernel), call(saxpy_levers, **values))
