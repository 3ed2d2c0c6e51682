"""Whether a reader could tell two drawings apart."""

from collections.abc import Sequence

import numpy as np

from gpulab.charts import Chart

_NOTICED = 0.01
"""The least move that is seen, as a share of an axis."""


def look_alike(before: Sequence[Chart], after: Sequence[Chart]) -> bool:
    """Whether the same shapes lie in the same places, on axes that read the same."""
    return len(before) == len(after) and all(map(_alike, before, after))


def _alike(one: Chart, other: Chart) -> bool:
    if _outline(one) != _outline(other):
        return False
    if one.raster and other.raster and not _same_image(one.raster.shares, other.raster.shares):
        return False
    # Both are placed on one pair of axes, so that a change of scale counts as a move.
    moves = np.subtract(_places(one, one), _places(other, one))
    return bool(np.all(np.abs(moves) < _NOTICED))


def _outline(chart: Chart) -> object:
    counts = len(chart.boxes), len(chart.rules), [len(line.x) for line in chart.lines]
    colours = [(box.colour, box.marked) for box in chart.boxes]
    return counts, colours, chart.x.title, chart.x.ticks, chart.y.ticks


def _same_image(one: np.ndarray, other: np.ndarray) -> bool:
    return np.array_equal(one, other, equal_nan=True)


def _places(chart: Chart, axes: Chart) -> list[float]:
    xs = [edge for box in chart.boxes for edge in (box.left, box.right)]
    ys = [edge for box in chart.boxes for edge in (box.low, box.high)]
    for line in chart.lines:
        xs += line.x
        ys += line.y
    for rule in chart.rules:
        (xs if rule.upright else ys).append(rule.at)
    return [*map(axes.x.share, xs), *map(axes.y.share, ys)]
