"""A stream race, shown on the timeline that led to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpulab.charts import palette
from gpulab.errors import GpuLabError, RaceError
from gpulab.timeline.drawing import timeline_chart
from gpulab.widgets.controls import LANES
from gpulab.widgets.explorer import Explorer, View


class RaceView(Explorer):
    """The two operations of a `RaceError`, marked among the rest. `lanes` is a control."""

    def __init__(self, error: RaceError, **values: Any) -> None:
        if not isinstance(error, RaceError):
            raise GpuLabError(
                f"RaceView takes a RaceError, not {type(error).__name__}. Catch one with "
                "`except gpulab.RaceError as error`."
            )
        self._message = str(error)
        self._timeline, self._spans = getattr(error, "timeline", None), getattr(error, "spans", ())
        super().__init__([replace(LANES, default="stream")], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        if self._timeline is None:
            inside = "This race is between threads of one kernel, so no timeline can show it."
            yield View(words=f"{inside}\n{self._message}")
            return
        chart = timeline_chart({"": self._timeline}, values["lanes"], marked=self._spans)
        note = "They are a race even if they do not overlap here: another run may differ."
        chart = replace(
            chart,
            title="A race: nothing orders these two operations",
            key={"in the race": palette.RED, "other work": palette.GREY},
            note=f"{note} {chart.note}".strip(),
        )
        yield View([chart], self._message)
