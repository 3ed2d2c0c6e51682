"""Timelines, one above another, on one axis of time."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpulab.errors import GpuLabError
from gpulab.timeline import Timeline
from gpulab.timeline.drawing import timeline_chart
from gpulab.widgets.controls import ROWS
from gpulab.widgets.explorer import Explorer, View


class Comparison(Explorer):
    """Named timelines, such as `{"pageable": before, "pinned": after}`. `rows` is a control."""

    def __init__(self, timelines: Mapping[str, Timeline], **values: Any) -> None:
        named = timelines if isinstance(timelines, Mapping) else {}
        if not named or not all(isinstance(each, Timeline) for each in named.values()):
            raise GpuLabError(
                "Comparison takes timelines from gpulab.trace() by name, such as "
                "{'before': first, 'after': second}."
            )
        self._timelines = {str(name): timeline for name, timeline in named.items()}
        super().__init__([ROWS], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        yield View([timeline_chart(self._timelines, values["lanes"], zoom=False)])
