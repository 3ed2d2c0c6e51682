"""A transpose through a tile of shared memory: its banks, its barrier and its speed."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.charts import Axis, Box, Chart, bar_chart, palette
from gpulab.errors import RaceError
from gpulab.experiments import transposes
from gpulab.kernels.transposes import ROWS, TILES, tiled
from gpulab.simt import BANK_BYTES, WARP_THREADS, Report, WarpAccess, inspect_kernel
from gpulab.widgets.cells import call, cell, source_of
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.timings import Timings
from gpulab.widgets.warp_charts import warp_chart

_SIDE = 4096
_VARIANTS = {
    "copy": "a plain copy",
    "direct": "no tile",
    "tiled": "padding 0",
    "padded": "padding 1",
}
_CONTROLS = (
    Control("tile", "Tile", TILES, 32, "{0} x {0}".format),
    Control("padding", "Padding, words", range(5), 0),
    Control("barrier", "Barrier", ("off", "on"), "on", kind="buttons"),
)


class TileExplorer(Explorer):
    """A block writes a tile by rows and reads it by columns. A racy kernel is never run on a GPU.

    The controls are `tile`, `padding` and `barrier`. Keywords set them, and `show` names the ones
    to show.
    """

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        self._timings = Timings(transposes)
        super().__init__(_CONTROLS, show=show, **values)

    def draw(self, **values: Any) -> Iterator[View | None]:
        tile, padding = values["tile"], values["padding"]
        store, load = _first_accesses(tile, padding)
        code = _code(tile, padding, values["barrier"] == "on")
        if values["barrier"] == "off":
            words = "With no barrier, warp 0 may read before the others have written. Not timed."
            yield View([_writers(load, tile, padding)], words, code, _fault(tile, padding))
            return
        words = f"Wavefronts for one request: {store.cost} to write the tile by rows, and "
        words += f"{load.cost} to read it by columns."
        words += " Only paddings of 0 and 1 are timed." * (padding > 1)
        counted = View([warp_chart(replace(load, array="the tile, by columns"))], words, code)
        cases = {name: {"variant": v, "tile": tile, "side": _SIDE} for v, name in _VARIANTS.items()}
        yield from self._timings.fetch(cases.values())
        if problem := self._timings.refusal(*cases.values()):
            yield replace(counted, problem=problem)
            return
        bars = {name: self._timings.of(case, "rate") / 1e9 for name, case in cases.items()}
        title = f"Transposing {_SIDE:,} x {_SIDE:,} floats: longer is faster"
        rates = bar_chart(title, self._timings.basis, bars, unit="GB/s", mark=f"padding {padding}")
        yield replace(counted, charts=[rates, *counted.charts])

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        if values["barrier"] == "off":
            return "Padding moves the words, but the same warps write them."
        return "Both paddings spread a column over the banks alike."


def _code(tile: int, padding: int, barrier: bool) -> str:
    run = (
        f"kernel = tiled({tile}, {padding}, {barrier=})\n"
        f"x = np.zeros(({tile}, {tile}), np.float32)\n"
        f"report = gpulab.inspect_kernel(kernel, 1, ({tile}, ROWS), x, x.copy())\n"
        f"print(report)\n{call(transposes, tile=tile, side=_SIDE)}"
    )
    return cell(f"ROWS = {ROWS}", source_of(tiled).replace(" -> Kernel:", ":"), run)


def _inspect(tile: int, padding: int, barrier: bool) -> Report:
    x = np.zeros((tile, tile), np.float32)
    return inspect_kernel(tiled(tile, padding, barrier), 1, (tile, ROWS), x, x.copy())


@functools.cache
def _first_accesses(tile: int, padding: int) -> tuple[WarpAccess, WarpAccess]:
    """Warp 0's first store to the tile, and its first load."""
    shared = [each for each in _inspect(tile, padding, True).warp() if each.space == "shared"]
    return shared[0], next(access for access in shared if access.kind == "load")


def _fault(tile: int, padding: int) -> str:
    try:
        _inspect(tile, padding, barrier=False)
    except RaceError as error:
        return str(error)
    return ""


def _writers(load: WarpAccess, tile: int, padding: int) -> Chart:
    """For each lane of warp 0, the warp that writes the word which it reads."""
    boxes = []
    for lane, address in zip(load.lanes, load.addresses, strict=True):
        row, column = divmod(address // BANK_BYTES, tile + padding)
        warp = (row % ROWS * tile + column) // WARP_THREADS
        hover = f"lane {lane} reads row {row}, column {column}\nwritten by warp {warp}"
        colour = palette.RED if warp else palette.BLUE
        boxes.append(Box(lane - 0.46, lane + 0.46, 0.05, 0.95, colour, str(warp), hover))
    return Chart(
        "Which warp writes the word that each lane of warp 0 reads",
        "counted from the source",
        Axis("lane", -0.5, WARP_THREADS - 0.5, ticks={lane: str(lane) for lane in load.lanes}),
        Axis("", 0, 1, ticks={}),
        boxes,
        key={"warp 0 itself": palette.BLUE, "another warp, which may be late": palette.RED},
        height=40,
    )
