"""Structs against arrays: the sectors that a warp touches, and the time that it costs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.charts import bar_chart
from gpulab.errors import GpuLabError
from gpulab.experiments import layout_reads
from gpulab.kernels.layouts import sum_arrays, sum_structs
from gpulab.simt import SECTOR_BYTES, WARP_THREADS, WarpAccess, inspect_kernel
from gpulab.widgets.cells import call, cell, source_of
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.timings import Timings
from gpulab.widgets.warp_charts import warp_chart

_COUNTS = (*range(1, 9), 12, 16)
_FLOATS_A_MULTIPLE = {"none": 1, "to 16 bytes": 4, "to 32 bytes": 8}
_REASONS = {
    "padding": "These structs come out the same size with either padding.",
    "fields": "The structs are padded to the same size, and arrays that are not read cost nothing.",
}
_CONTROLS = (
    Control("layout", "Layout", ("structs", "arrays"), "structs", kind="buttons"),
    Control("padding", "Pad structs", list(_FLOATS_A_MULTIPLE), "none"),
    Control("fields", "Fields", _COUNTS, 6, "{} x float32".format),
    Control("used", "Fields read", _COUNTS, 1),
)


class LayoutExplorer(Explorer):
    """A kernel reads some of each item's fields, from an array of structs or from arrays.

    The controls are `layout`, `padding`, `fields` and `used`. Keywords set them, and `show`
    names the ones to show.
    """

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        self._timings = Timings(layout_reads)
        super().__init__(_CONTROLS, show=show, **values)

    def draw(self, **values: Any) -> Iterator[View | None]:
        layout, fields, used = values["layout"], values["fields"], values["used"]
        if used > fields:
            raise GpuLabError(f"The kernel cannot read {used} fields of {fields}. Read fewer.")
        multiple = _FLOATS_A_MULTIPLE[values["padding"]]
        widths = {"structs": math.ceil(fields / multiple) * multiple, "arrays": fields}
        loads = _loads(layout, widths[layout], used)
        first = warp_chart(replace(loads[0], array="the first field"))
        counted = View([first], _summary(loads), _code(layout, widths[layout], used))
        cases = {name: {"layout": name, "fields": n, "used": used} for name, n in widths.items()}
        yield from self._timings.fetch(cases.values())
        if problem := self._timings.refusal(*cases.values()):
            yield replace(counted, problem=problem)
            return
        names = {"structs": f"structs of {4 * widths['structs']} bytes", "arrays": "arrays"}
        bars = {names[name]: self._timings.of(cases[name], "seconds") * 1e6 for name in cases}
        title = f"Time to read {used} of {fields} fields, for every item"
        times = bar_chart(title, self._timings.basis, bars, unit="µs", mark=names[layout])
        yield replace(counted, charts=[first, times])

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return _REASONS.get(name, "")


def _code(layout: str, fields: int, used: int) -> str:
    shape = (WARP_THREADS, fields) if layout == "structs" else (fields, WARP_THREADS)
    run = (
        f"data, out = np.zeros({shape}, np.float32), np.zeros(32, np.float32)\n"
        f"report = gpulab.inspect_kernel(sum_{layout}, 1, 32, data, {used}, out)\n"
        f"print(report)\n{call(layout_reads, layout=layout, fields=fields, used=used)}"
    )
    return cell(source_of(sum_structs if layout == "structs" else sum_arrays), run)


def _loads(layout: str, fields: int, used: int) -> list[WarpAccess]:
    """One warp's loads, a field at a time."""
    structs, out = np.zeros((WARP_THREADS, fields), np.float32), np.zeros(WARP_THREADS, np.float32)
    kernel, data = (sum_structs, structs) if layout == "structs" else (sum_arrays, structs.T.copy())
    report = inspect_kernel(kernel, 1, WARP_THREADS, data, used, out)
    return [access for access in report.warp() if access.kind == "load"]


def _summary(loads: list[WarpAccess]) -> str:
    stride = loads[0].addresses[1] - loads[0].addresses[0]
    asked = sum(load.cost for load in loads)
    different = len({sector for load in loads for sector in load.sectors})
    wanted = len(loads) * WARP_THREADS * loads[0].item_bytes
    words = (
        f"Neighbouring lanes read {stride} bytes apart. In all, the warp wants {wanted:,} bytes, "
        f"and memory must send {different} sectors: {different * SECTOR_BYTES:,} bytes."
    )
    if asked > different:
        words += f"\nIts {len(loads)} loads ask for {asked} sectors. A cache can serve the repeats."
    return words
