"""An explorer of several related experiments, one at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpulab.experiments import Table
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View


@dataclass(frozen=True)
class Topic:
    """The names of some controls, and what draws a view from their values."""

    controls: Sequence[str]
    draw: Callable[..., Iterable[View | None]]


class TopicExplorer(Explorer):
    """The control `topic` picks one of `topics`. The controls of the others are hidden."""

    def __init__(
        self, topics: Mapping[str, Topic], controls: Sequence[Control], **values: Any
    ) -> None:
        self._topics = topics
        self._offered: Sequence[Control] = ()
        topic = Control("topic", "Topic", list(topics), next(iter(topics)), kind="menu")
        super().__init__([topic, *controls], **values)

    def draw(self, **values: Any) -> Iterator[View | None]:
        topic = self._topics[values["topic"]]
        self._offered = self._offered or self._shown
        self._shown = [each for each in self._offered if each.name in ("topic", *topic.controls)]
        for each in self._offered:
            self._placed[each.name].layout.display = None if each in self._shown else "none"
        yield from topic.draw(**{name: values[name] for name in topic.controls})


def curve(table: Table, x: str, y: str, scale: float) -> dict[float, float]:
    """One column, times `scale`, against another."""
    return {row[x]: row[y] * scale for row in table}
