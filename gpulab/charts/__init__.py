"""A chart as plain data, drawn live by plotly.js or as a still picture."""

from gpulab.charts.chart import Chart
from gpulab.charts.kinds import Cell, bar_chart, grid_chart, line_chart
from gpulab.charts.shapes import Axis, Box, Line, Raster, Rule

__all__ = [
    "Axis",
    "Box",
    "Cell",
    "Chart",
    "Line",
    "Raster",
    "Rule",
    "bar_chart",
    "grid_chart",
    "line_chart",
]
