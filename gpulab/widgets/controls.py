"""The sliders, buttons and menus of an explorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import ipywidgets

from gpulab.errors import GpuLabError
from gpulab.units import format_size, parse_size


@dataclass(frozen=True)
class Control:
    """One setting, and the values that it can take."""

    name: str
    """Its keyword in `Explorer.set` and `Explorer.draw`."""
    label: str
    options: Sequence[Any]
    default: Any
    show: Callable[[Any], str] = str
    kind: Literal["slider", "buttons", "menu"] = "slider"

    def read(self, given: Any) -> Any:
        """The option that `given` stands for: itself, its label, or a size such as "4MiB"."""
        if self.show is format_size:
            given = parse_size(given, self.name)
        for option in self.options:
            if str(given) in (str(option), self.show(option)):
                return option
        shown = self.show(given) if self.show is format_size else repr(given)
        labels = ", ".join(map(self.show, self.options))
        raise GpuLabError(f"{self.name} is {shown}, which its control lacks. Use one of: {labels}.")

    def widget(self, value: Any) -> ipywidgets.ValueWidget:
        """A new widget for this setting, at `value`."""
        kinds = {
            "slider": ipywidgets.SelectionSlider,
            "buttons": ipywidgets.ToggleButtons,
            "menu": ipywidgets.Dropdown,
        }
        options = [(self.show(option), option) for option in self.options]
        index = list(self.options).index(value)
        made = kinds[self.kind](options=options, index=index, description=self.label)
        made.disabled = len(options) == 1
        return made.add_class("gpulab-control")


def doublings(first: int, last: int) -> list[int]:
    """`first`, twice that, and so on up to `last`."""
    return [first << power for power in range((last // first).bit_length())]


LANES = Control("lanes", "Lanes by", ("engine", "stream"), "engine", kind="buttons")
