"""What ran, when, and how that is known."""

import os
from html import escape
from typing import TYPE_CHECKING, Any

from gpulab.timeline.rows import RowsBy
from gpulab.timeline.spans import TimelineData

if TYPE_CHECKING:
    from gpulab.charts import Chart
    from gpulab.charts.canvas import Canvas


class Paragraph(str):
    """Text that a notebook shows as prose, not in quotes."""

    def _repr_html_(self) -> str:
        return f'<p class="mathjax_ignore">{escape(self)}</p>'


class Timeline(TimelineData):
    """The work done inside a `gpulab.trace()` block. It is filled in when the block ends."""

    def explain(self) -> str:
        """Why the run took as long as it did, and what would shorten it."""
        from gpulab.timeline.explain import explain

        return Paragraph(explain(self))

    def draw(self, lanes: RowsBy = "engine", *, rows: RowsBy | None = None) -> "Chart":
        """A chart for a notebook, with `rows` for each "engine" or each "stream".

        `lanes` is another name for `rows`.
        """
        from gpulab.timeline.drawing import timeline_chart

        return timeline_chart({"": self}, rows or lanes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.html`, a page that needs no network, or `.json`, a trace for Perfetto."""
        from gpulab.timeline.export import save

        save(self, path)

    def _canvas(self) -> "Canvas":
        from gpulab.charts.canvas import Canvas

        return Canvas([self.draw()], text=repr(self))

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return self._canvas()._repr_mimebundle_()

    def _ipython_display_(self) -> None:
        self._canvas()._ipython_display_()
