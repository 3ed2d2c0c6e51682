"""A chart that draws itself in a notebook."""

from typing import Any

from gpulab.charts.shapes import ChartData


class Chart(ChartData):
    """One pair of axes and what lies on them. Widgets are loaded only when it is shown."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        from gpulab.charts.canvas import Canvas

        return Canvas([self])._repr_mimebundle_()

    def _ipython_display_(self) -> None:
        from gpulab.charts.canvas import Canvas

        Canvas([self])._ipython_display_()
