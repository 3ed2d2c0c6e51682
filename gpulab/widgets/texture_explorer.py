"""What a texture returns between its pixels, and past its edges."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.charts import Axis, Box, Chart, Line, palette
from gpulab.experiments import texture_fetch
from gpulab.widgets.cells import cell
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View

_PIXELS = (2, 8, 5, 10)
_WIDTH = len(_PIXELS)
_POINTS = 192
_SPANS = {"whole": (-_WIDTH, 2 * _WIDTH), "close up": (1, 1 + 1 / 32)}
_FILTERING = {
    "point": "Point filtering returns the pixel that x falls in.",
    "linear": "Linear filtering blends the two nearest pixels, in 256 steps from one to the next.",
}
_ADDRESS = {
    "clamp": "the edge pixel goes on for ever",
    "border": "every pixel is zero",
    "wrap": "the image starts again",
    "mirror": "the image is reflected",
}
_CONTROLS = (
    Control("filtering", "Filtering", list(_FILTERING), "linear", kind="buttons"),
    Control("zoom", "Zoom", list(_SPANS), "whole", kind="buttons"),
    Control("address", "Address mode", list(_ADDRESS), "clamp"),
)


class TextureExplorer(Explorer):
    """A texture of four pixels, read by the texture unit, or without a GPU by an emulation.

    The controls are `filtering`, `zoom` and `address`. Keywords set them, and `show` names the
    ones to show.
    """

    def __init__(self, *, show: Iterable[str] | None = None, **values: Any) -> None:
        super().__init__(_CONTROLS, show=show, **values)

    def draw(self, **values: Any) -> Iterator[View]:
        filtering, address = values["filtering"], values["address"]
        span = _SPANS[values["zoom"]]
        x = np.linspace(*span, _POINTS, endpoint=False)
        table = texture_fetch(
            _PIXELS, x / _WIDTH, filtering=filtering, address=address, normalized=True
        )
        chart = Chart(
            "Reading a texture of four pixels",
            f"{table.basis} {'on' if table.basis == 'measured' else 'by'} {table.source}",
            Axis("x, in pixels", *span),
            Axis("value", -0.5, max(_PIXELS) + 0.5),
            lines=[Line("fetched", x.tolist(), table["value"], palette.BLUE)],
        )
        chart = _with_pixels(chart) if values["zoom"] == "whole" else _with_exact_blend(chart)
        words = f"{_FILTERING[filtering]} Past an edge, {_ADDRESS[address]}."
        yield View([chart], words, _code(span, filtering, address))

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "The close up lies inside the image, and the address mode acts only past its edges."


def _with_pixels(chart: Chart) -> Chart:
    boxes = [
        Box(place + 0.02, place + 0.98, 0, value, palette.GREY, str(value), f"pixel {place}")
        for place, value in enumerate(_PIXELS)
    ]
    return replace(chart, boxes=boxes, key={"the pixels": palette.GREY})


def _with_exact_blend(chart: Chart) -> Chart:
    ends = [chart.x.first, chart.x.last]
    exact = np.interp(ends, np.arange(_WIDTH) + 0.5, _PIXELS).tolist()
    heights = [*exact, *chart.lines[0].y]
    room = np.ptp(heights) / 20
    return replace(
        chart,
        y=Axis("value", min(heights) - room, max(heights) + room),
        lines=[*chart.lines, Line("an exact blend", ends, exact, palette.ORANGE)],
    )


def _code(span: tuple[float, float], filtering: str, address: str) -> str:
    return cell(
        f"pixels, x = {list(_PIXELS)}, np.linspace({span[0]}, {span[1]}, 24, endpoint=False)\n"
        "table = experiments.texture_fetch(\n"
        f"    pixels, x / len(pixels), {filtering=}, {address=}, normalized=True\n)\ntable"
    )
