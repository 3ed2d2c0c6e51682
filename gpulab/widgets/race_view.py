"""A stream race, shown on the timeline that led to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpulab.charts import palette
from gpulab.errors import GpuLabError, RaceError
from gpulab.schedule.race_report import StreamRaceError
from gpulab.timeline.drawing import timeline_chart
from gpulab.timeline.lanes import Lanes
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
        self._error = error
        super().__init__([replace(LANES, default="stream")], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        yield race_view(self._error, values["lanes"])


def race_view(error: RaceError, lanes: Lanes) -> View:
    """The error's words, under its timeline if it has one."""
    if not isinstance(error, StreamRaceError) or error.timeline is None:
        inside = "This race is between threads of one kernel, so no timeline can show it."
        return View(words=f"{inside}\n{error}")
    chart = timeline_chart({"": error.timeline}, lanes, marked=error.spans)
    note = "They are a race even if they do not overlap here: another run may differ."
    chart = replace(
        chart,
        title="A race: nothing orders these two operations",
        key={"in the race": palette.RED, "other work": palette.GREY},
        note=f"{note} {chart.note}".strip(),
    )
    return View([chart], str(error))
