"""Which thread of a launch takes which item."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpulab.charts import Axis, Box, Chart, palette
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View

_WORKS, _SPARE = "does its item", "stopped by the guard"
_OUTSIDE, _MISSED = "writes past the end", "an item with no thread"
_COLOURS = {
    _WORKS: palette.BLUE,
    _SPARE: palette.GREY,
    _OUTSIDE: palette.RED,
    _MISSED: palette.YELLOW,
}
_CONTROLS = (
    Control("items", "Items", range(1, 97), 50),
    Control("block_size", "Block size", (8, 12, 16, 24, 32), 16, "{} threads".format),
    Control("rounding", "Round blocks", ("down", "up"), "up", kind="buttons"),
    Control("guard", "Guard", ("off", "on"), "on", kind="buttons"),
)


@dataclass(frozen=True)
class _SmallGrid:
    items: int
    blocks: int
    block_size: int
    guarded: bool

    @property
    def threads(self) -> int:
        return self.blocks * self.block_size

    def fate(self, index: int) -> str:
        if index < self.items:
            return _WORKS if index < self.threads else _MISSED
        return _SPARE if self.guarded else _OUTSIDE


class GridExplorer(Explorer):
    """A small launch, thread by thread. The controls are `items`, `block_size`, `rounding` (of the
    number of blocks) and `guard`.
    """

    def __init__(self, **values: Any) -> None:
        super().__init__(_CONTROLS, **values)

    def draw(self, **values: Any) -> Iterator[View]:
        items, block_size = values["items"], values["block_size"]
        blocks = (items + (block_size - 1) * (values["rounding"] == "up")) // block_size
        launch = _SmallGrid(items, blocks, block_size, values["guard"] == "on")
        spare = launch.threads - items
        if not blocks:
            problem = "Rounding down leaves no blocks, and CUDA refuses such a launch."
        elif spare < 0:
            problem = f"No thread takes the last {-spare} of the items, and nothing complains."
        elif spare and not launch.guarded:
            problem = f"The last {spare} of the threads would write past the end of the array."
        else:
            yield View([_chart(launch)], _why_right(spare))
            return
        yield View([_chart(launch)], problem=problem)

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        if values["items"] % values["block_size"]:
            return "Rounding down leaves no spare thread for the guard to stop."
        return "The items fill their blocks exactly."


def _why_right(spare: int) -> str:
    if spare:
        return f"Every item has a thread, and the guard stops the {spare} left over."
    return "The items fill their blocks exactly, so a test of this size could find neither bug."


def _chart(launch: _SmallGrid) -> Chart:
    size, boxes = launch.block_size, []
    for index in range(max(launch.items, launch.threads)):
        (block, thread), fate = divmod(index, size), launch.fate(index)
        hover = f"i = {block} * {size} + {thread} = {index}\n{fate}"
        edges = (thread - 0.46, thread + 0.46, block - 0.42, block + 0.42)
        boxes.append(Box(*edges, _COLOURS[fate], str(index), hover, fate in (_OUTSIDE, _MISSED)))
    rows, used = -(-launch.items // size), {box.colour for box in boxes}
    blocks = {float(row): str(row) if row < launch.blocks else "none" for row in range(rows)}
    return Chart(
        f"kernel[{launch.blocks}, {size}] starts {launch.threads} threads, and x.size is "
        f"{launch.items}",
        "counted: each square shows its index, i",
        Axis("threadIdx.x", -0.5, size - 0.5, ticks={float(n): str(n) for n in range(size)}),
        Axis("blockIdx.x", max(rows, 3) - 0.5, -0.5, ticks=blocks),
        boxes,
        key={fate: colour for fate, colour in _COLOURS.items() if colour in used},
        height=28 * max(rows, 3),
    )
