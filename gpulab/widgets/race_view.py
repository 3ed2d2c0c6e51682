"""A stream race, shown on the timeline that led to it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gpulab.charts import palette
from gpulab.devices.current import current, trace, use
from gpulab.errors import GpuLabError, RaceError
from gpulab.leniency import always_raised
from gpulab.schedule.race_report import StreamRaceError
from gpulab.timeline import Timeline
from gpulab.timeline.drawing import timeline_chart
from gpulab.timeline.rows import RowsBy
from gpulab.widgets.controls import ROWS
from gpulab.widgets.explorer import Explorer, View


class RaceView(Explorer):
    """The two operations of a race, marked among the rest. `rows` is a control.

    `error` is a `RaceError`, or a function to run on the virtual GPU. If that has no race, the
    view says so, over its timeline.
    """

    def __init__(self, error: RaceError | Callable[[], object], **values: Any) -> None:
        if not isinstance(error, RaceError) and not callable(error):
            raise GpuLabError(
                f"RaceView takes a function or a RaceError, not {type(error).__name__}. Write "
                "RaceView(lambda: your_function(...)), so that the view makes the call."
            )
        self._outcome = error if isinstance(error, RaceError) else _try(error)
        super().__init__([replace(ROWS, default="stream")], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        if isinstance(self._outcome, RaceError):
            yield race_view(self._outcome, values["lanes"])
            return
        chart = timeline_chart({"no race": self._outcome}, values["lanes"])
        yield View([chart], "There is no race: something orders every two uses of the same memory.")

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "There is no timeline to sort."


@always_raised()
def _try(program: Callable[[], object]) -> Timeline | RaceError:
    device = current()
    try:
        with use(device if device.kind == "virtual" else "virtual"), trace() as timeline:
            program()
    except RaceError as error:
        return error
    return timeline


def race_view(error: RaceError, rows: RowsBy) -> View:
    """The error's words, under its timeline if it has one."""
    if not isinstance(error, StreamRaceError) or error.timeline is None:
        inside = "This race is between threads of one kernel, so no timeline can show it."
        return View(words=f"{inside}\n{error}")
    chart = timeline_chart({"": error.timeline}, rows, marked=error.spans)
    note = "They are a race even if they do not overlap here: another run may differ."
    chart = replace(
        chart,
        title="A race: nothing orders these two operations",
        key={"in the race": palette.RED, "other work": palette.GREY},
        note=f"{note} {chart.note}".strip(),
    )
    return View([chart], str(error))
