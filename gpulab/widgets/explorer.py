"""What every widget is built on: controls above, charts and words below."""

import asyncio
import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ipywidgets

from gpulab.charts import Box, Chart
from gpulab.charts.canvas import Canvas
from gpulab.devices.current import current, use
from gpulab.errors import GpuLabError
from gpulab.leniency import always_raised
from gpulab.widgets.controls import ROWS, Control, SliderWithBox
from gpulab.widgets.frame import Frame, fold, listing, paragraphs
from gpulab.widgets.likeness import look_alike

MOST_SPANS = 400
"""Of a timeline. A browser repaints this many well within the time of a slider's next move."""

_PAUSE_SECONDS = 0.01
"""Long enough for the kernel to take in any moves that are waiting."""


@dataclass(frozen=True)
class View:
    """What an explorer shows. All text is plain."""

    charts: Sequence[Chart] = ()
    words: str = ""
    code: str = ""
    problem: str = ""
    """Why the setting is impossible, if it is."""


class Explorer(Frame):
    """Controls and the view that they lead to. A subclass gives the controls and `draw`.

    Keywords choose the opening values. `show` names the controls to show; the rest stay put.
    """

    def __init__(
        self,
        controls: Sequence[Control],
        *,
        show: Iterable[str] | None = None,
        buttons: Sequence[ipywidgets.Widget] = (),
        **values: Any,
    ) -> None:
        self._device = current()
        self._settings = {control.name: control for control in controls}
        values = {control.name: control.default for control in controls} | self._read(values)
        self.controls = {each.name: each.widget(values[each.name]) for each in controls}
        self._opening = values
        names = self._settings if show is None else [show] if isinstance(show, str) else show
        self._shown = [self._setting(name) for name in names]
        self._canvas, self._words = Canvas(on_click=self._choose), ipywidgets.HTML()
        self._code = ipywidgets.HTML()
        self._code_fold = fold("The code for this setting", self._code).add_class("gpulab-code")
        self._note = ipywidgets.HTML().add_class("gpulab-note")
        self._typed_note = ""
        self._placed = {each.name: self._place(each) for each in self._shown}
        panel = ipywidgets.Box(list(self._placed.values())).add_class("gpulab-controls")
        self._reset = ipywidgets.Button(description="Reset", tooltip="Go back to how it opened")
        self._reset.on_click(lambda _: self.reset())
        tools = ipywidgets.Box([self._reset, *buttons, self._note]).add_class("gpulab-tools")
        if all(each.name == ROWS.name for each in self._shown) and not buttons:
            tools.layout.display = "none"
        super().__init__([panel, tools, self._canvas, self._words, self._code_fold])
        self._drawn: tuple[dict[str, Any], View] | None = None
        """The last drawing that was finished, and its values."""
        self._steps: Iterator[View | None] = iter(())
        self._step_is_due = False
        self.set()
        for widget in self.controls.values():
            widget.observe(self._redraw_soon, "index")

    def draw(self, **values: Any) -> Iterable[View | None]:
        """Yield the view for `values`, or raise a `GpuLabError` that says why there is none.

        Slow work yields a first view early, then better ones, or None for no change. It is
        dropped at a `yield` if a control has moved.
        """
        raise NotImplementedError

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        """Why a move of the control `name`, to `values`, can leave the charts as they were."""
        return ""

    @property
    def values(self) -> dict[str, Any]:
        """Where every control stands."""
        return {name: widget.value for name, widget in self.controls.items()}

    def set(self, **values: Any) -> None:
        """Move controls by name, and redraw before returning."""
        self._move(self._read(values))
        self._steps = self._views()
        while self._step():
            pass
        self._retake_picture()

    def reset(self) -> None:
        """Put every control back where it opened."""
        self._drawn = None
        self._move(self._opening)
        self._redraw_soon()

    def _place(self, control: Control) -> ipywidgets.Widget:
        widget = self.controls[control.name]
        slides = isinstance(widget, ipywidgets.SelectionSlider)
        return SliderWithBox(control, widget, self._tell) if slides else widget

    def _tell(self, note: str) -> None:
        """Answer what was typed in a box. If that moved a slider, it stays for one drawing."""
        self._typed_note = note if self._step_is_due else ""
        self._note.value = paragraphs(note)

    def _setting(self, name: str) -> Control:
        if name == "rows" and name not in self._settings and ROWS.name in self._settings:
            name = ROWS.name
        if name not in self._settings:
            raise GpuLabError(f"There is no control {name!r}. Use {', '.join(self._settings)}.")
        return self._settings[name]

    def _read(self, values: dict[str, Any]) -> dict[str, Any]:
        named = ((self._setting(name), value) for name, value in values.items())
        return {control.name: control.read(value) for control, value in named}

    def _move(self, values: dict[str, Any]) -> None:
        """Move several controls, without drawing the settings in between."""
        for name, value in values.items():
            self.controls[name].unobserve(self._redraw_soon, "index")
            self.controls[name].value = value
            self.controls[name].observe(self._redraw_soon, "index")

    def _choose(self, box: Box) -> None:
        if box.choice:
            self._move(dict(box.choice))
            self._redraw_soon()

    def _redraw_soon(self, _change: object = None) -> None:
        """Drop any unfinished drawing, and start again once waiting moves have been taken in."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            self.set()
            return
        self._steps = self._views()
        if not self._step_is_due:
            self._step_soon(loop)

    def _step_soon(self, loop: asyncio.AbstractEventLoop) -> None:
        def step() -> None:
            self._step_is_due = False
            if self._step():
                self._step_soon(loop)
            else:
                self._retake_picture_at_rest()

        self._cancel_retake()
        self._step_is_due = True
        loop.call_later(_PAUSE_SECONDS, step)

    def _views(self) -> Iterator[View | None]:
        try:
            yield from self.draw(**self.values)
        except GpuLabError as error:
            yield View(problem=str(error))
        except Exception as error:
            # Jupyter hides what a callback raises, and the old chart would pass for the new one.
            self._present(View(problem=f"This setting could not be drawn: {error!r}"))
            raise

    def _step(self) -> bool:
        """Take the drawing to its next `yield`. False once it is finished."""
        # A callback runs outside the `gpulab.use` block in which the explorer was made.
        with use(self._device), always_raised(), _collector_paused():
            for view in self._steps:
                if view:
                    self._present(view)
                return True
        self._finish()
        return False

    def _finish(self) -> None:
        self._note.value = paragraphs(f"{self._typed_note} {self._no_change()}".strip())
        self._drawn, self._typed_note = (self.values, self.view), ""

    def _no_change(self) -> str:
        """A control that seems to do nothing must say why."""
        if not self._drawn:
            return ""
        (old, before), new, after = self._drawn, self.values, self.view
        moved = [name for name in new if new[name] is not old[name]]
        if len(moved) != 1 or after.problem or not look_alike(before.charts, after.charts):
            return ""
        (name,) = moved
        why = self.why_no_change(name, new)
        return f"{self._settings[name].label} makes no visible difference here. {why}"

    def _present(self, view: View) -> None:
        self.view = view
        self._canvas.show(view.charts)
        self._words.value = paragraphs(view.problem, "gpulab-problem") + paragraphs(view.words)
        self._code.value = listing(view.code)
        self._code_fold.layout.display = None if view.code else "none"

    def __repr__(self) -> str:
        return f"{type(self).__name__}: run this cell in Jupyter to use its controls."

    def _parts(self) -> list[Chart | str]:
        values, view = self.values, self.view
        settings = " · ".join(f"{c.label}: {c.show(values[c.name])}" for c in self._shown)
        return [settings, view.problem, *view.charts, view.words]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A drawing makes thousands of short-lived objects, and they need no garbage collector.

    Left on, it takes them for survivors, and every so often stalls a move to search all of Python.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
