"""Shared memory read at a stride: who collides, and what it costs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab import cuda
from gpulab.charts import Axis, bar_chart
from gpulab.experiments import bank_conflicts
from gpulab.simt import BANKS, WARP_THREADS, WarpAccess, inspect_kernel
from gpulab.widgets.cells import call, cell, source_of
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.timings import Timings
from gpulab.widgets.warp_charts import warp_chart

_STRIDES = range(34)
WORDS = WARP_THREADS * max(_STRIDES)


class BankExplorer(Explorer):
    """The 32 banks, when a warp's lanes read words that are `stride` apart."""

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        self._timings = Timings(bank_conflicts)
        super().__init__([Control("stride", "Stride, words", _STRIDES, 2)], show=show, **values)

    def draw(self, **values: Any) -> Iterator[View | None]:
        stride, load = values["stride"], _load(values["stride"])
        counted = View([warp_chart(load)], _summary(stride, load), _code(stride))
        yield from self._timings.fetch([values])
        if not self._timings.has(values):
            yield replace(counted, problem=self._timings.refusal(values))
            return
        slowdown = self._timings.of(values, "slowdown")
        bars = {"wavefronts, counted": load.cost, "time": slowdown}
        title = f"Stride {stride} against stride 1, in a kernel that does little else"
        cost = bar_chart(title, self._timings.basis, bars, unit="times", mark="time")
        # One scale for every stride, or the bars would never seem to move.
        cost = replace(cost, x=Axis("times as much", 0, max(slowdown, BANKS)))
        yield replace(counted, charts=[*counted.charts, cost])

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "Both strides fill the banks alike: only the lanes' order differs."


@cuda.jit
def read_once(stride: int, out: np.ndarray) -> None:
    words = cuda.shared.array(WORDS, np.float32)
    word = cuda.threadIdx.x * stride
    if stride > 0 or cuda.threadIdx.x == 0:
        words[word] = 1
    cuda.syncthreads()
    out[cuda.threadIdx.x] = words[word]


def _load(stride: int) -> WarpAccess:
    report = inspect_kernel(read_once, 1, WARP_THREADS, stride, np.zeros(WARP_THREADS, np.float32))
    return next(access for access in report.warp() if access.kind == "load")


def _code(stride: int) -> str:
    count = f"gpulab.inspect_kernel(read_once, 1, 32, {stride}, np.zeros(32, np.float32))"
    run = f"report = {count}\nprint(report)\n{call(bank_conflicts, stride=stride)}"
    return cell(f"WORDS = {WORDS}", source_of(read_once), run)


def _summary(stride: int, load: WarpAccess) -> str:
    if stride == 0:
        return "Every lane wants the same word. The bank reads it once and broadcasts it."
    if load.cost == 1:
        return "Every lane has a bank to itself, so all are served at once."
    return (
        f"The lanes crowd into {len(set(load.banks))} of the 32 banks. A bank serves one word at a "
        f"time, so the warp needs {load.cost} turns."
    )
