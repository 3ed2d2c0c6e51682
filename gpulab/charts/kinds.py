"""The common kinds of chart, built from numbers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gpulab.charts import palette
from gpulab.charts.chart import Chart
from gpulab.charts.shapes import Axis, Box, Line, Rule

Format = Callable[[float], str]


def bar_chart(
    title: str,
    basis: str,
    bars: Mapping[str, float],
    *,
    unit: str,
    mark: str | None = None,
    rules: Sequence[Rule] = (),
) -> Chart:
    """A level bar for each name, labelled with its value. `mark` picks one out."""
    boxes, names = [], {}
    for row, (name, value) in enumerate(bars.items()):
        colour = palette.ORANGE if name == mark else palette.BLUE
        text = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        boxes.append(Box(0, value, row - 0.36, row + 0.36, colour, text, f"{name}\n{text} {unit}"))
        names[float(row)] = name
    x = _axis(unit, [*bars.values(), *(rule.at for rule in rules)], log=False)
    y = Axis("", max(len(bars), 1) - 0.5, -0.5, ticks=names)
    height = 28 * max(len(bars), 1)
    return Chart(title, basis, x, y, boxes, rules=rules, height=height, labels_spill=True)


def line_chart(
    title: str,
    basis: str,
    series: Mapping[str, Mapping[float, float]],
    *,
    x_title: str,
    y_title: str,
    x_format: Format | None = None,
    log: str = "",
    rules: Sequence[Rule] = (),
) -> Chart:
    """A line through each series' {x: y}. `log` names the logarithmic axes: "x", "y" or "xy"."""
    name_x = x_format or "{:g}".format
    lines = []
    for index, (name, points) in enumerate(series.items()):
        hover = [f"{name}\n{x_title}: {name_x(x)}\n{y_title}: {y:.3g}" for x, y in points.items()]
        lines.append(Line(name, list(points), list(points.values()), palette.colour(index), hover))
    xs = sorted({x for line in lines for x in line.x})
    ys = [y for line in lines for y in line.y] + [rule.at for rule in rules if not rule.upright]
    ticks = {x: name_x(x) for x in xs[:: len(xs) // 12 + 1]} if x_format else None
    x_axis, y_axis = _axis(x_title, xs, "x" in log, ticks), _axis(y_title, ys, "y" in log)
    return Chart(title, basis, x_axis, y_axis, lines=lines, rules=rules)


@dataclass(frozen=True, slots=True)
class Cell:
    """One square of a grid. `share` runs from 0, dark, to 1, bright; NaN is grey."""

    share: float
    label: str = ""
    hover: str = ""
    marked: bool = False
    choice: Mapping[str, object] | None = None

    def at(self, x: int, y: int) -> Box:
        # On a dark page the outline is white, and would be lost among bright neighbours.
        across, tall = (0.41, 0.31) if self.marked else (0.48, 0.45)
        edges = (x - across, x + across, y - tall, y + tall)
        colour = palette.shade(self.share)
        return Box(*edges, colour, self.label, self.hover, self.marked, self.choice)


def grid_chart(
    title: str,
    basis: str,
    rows: Mapping[str, Sequence[Cell]],
    columns: Sequence[str],
    *,
    x_title: str,
    y_title: str,
    note: str = "",
) -> Chart:
    """A map of shaded cells, the first row on top."""
    boxes = [cell.at(x, y) for y, row in enumerate(rows.values()) for x, cell in enumerate(row)]
    x_axis = Axis(x_title, -0.5, len(columns) - 0.5, ticks=_numbered(columns))
    y_axis = Axis(y_title, len(rows) - 0.5, -0.5, ticks=_numbered(rows))
    return Chart(title, basis, x_axis, y_axis, boxes, note=note, height=30 * len(rows))


def _numbered(labels: Iterable[str]) -> dict[float, str]:
    return dict(enumerate(labels))


def _axis(
    title: str, values: Sequence[float], log: bool, ticks: Mapping[float, str] | None = None
) -> Axis:
    """An axis with room for `values`. A linear one includes zero, so that ratios look right."""
    low, high = min(values, default=1), max(values, default=1)
    if log:
        room = max(math.pow(high / low, 0.04), 1.1)
        return Axis(title, low / room, high * room, True, ticks)
    return Axis(title, min(low, 0) * 1.05, max(high, 0) * 1.05 or 1, False, ticks)
