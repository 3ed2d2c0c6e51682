"""Controls over the arguments of the learner's own function."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gpulab.devices.current import trace
from gpulab.errors import GpuLabError, RaceError
from gpulab.timeline.drawing import timeline_chart
from gpulab.widgets.controls import LANES, Control
from gpulab.widgets.explorer import MOST_SPANS, Explorer, View
from gpulab.widgets.race_view import race_view

_MOST_LETTERS = 8
"""In a slider's readout. Longer labels need a menu."""


class ProgramExplorer(Explorer):
    """The predicted timeline of `program`, or its race, for each choice of its arguments.

    `arguments` gives the values to offer for each keyword, such as `{"streams": [1, 2, 4]}`. Each
    move calls `program` in a dry run, so it should make its own arrays, streams and events.
    """

    def __init__(
        self, program: Callable[..., object], arguments: Mapping[str, Iterable[Any]], **values: Any
    ) -> None:
        if not callable(program) or not isinstance(arguments, Mapping):
            raise GpuLabError(
                "ProgramExplorer takes a function and the values to offer for its keywords, such "
                "as ProgramExplorer(run, {'streams': [1, 2, 4]})."
            )
        self._program = program
        controls = [_control(name, options) for name, options in arguments.items()]
        super().__init__([*controls, LANES], **values)

    def draw(self, **values: Any) -> Iterator[View]:
        lanes = values.pop("lanes")
        try:
            with trace(dry_run=True) as timeline:
                self._program(**values)
        except RaceError as error:
            yield race_view(error, lanes)
            return
        chart = timeline_chart({"": replace(timeline, waits=[])}, lanes, most_spans=MOST_SPANS)
        yield View([chart], timeline.explain())


def _control(name: str, given: Iterable[Any]) -> Control:
    if name in ("lanes", "show", "buttons"):
        raise GpuLabError(f"The explorer uses the name {name!r} itself. Rename that argument.")
    options = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not options:
        raise GpuLabError(f"{name} is {given!r}. Give a list of the values to offer.")
    label = str(name).replace("_", " ").capitalize()
    short = all(len(str(option)) <= _MOST_LETTERS for option in options)
    return Control(name, label, options, options[0], kind="slider" if short else "menu")
