"""What ran, when, and how that is known."""

import os
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from gpulab.profiles import Profile
from gpulab.timeline.lanes import Lanes
from gpulab.timeline.spans import Basis, Span, Wait, provenance
from gpulab.units import format_seconds

if TYPE_CHECKING:
    from gpulab.charts import Chart

MAX_SPANS = 20_000
"""A longer run keeps its first spans only, and says so."""


class _Paragraph(str):
    """Text that a notebook shows as prose, not in quotes."""

    def _repr_html_(self) -> str:
        return f'<p class="mathjax_ignore">{escape(self)}</p>'


@dataclass(repr=False)
class Timeline:
    """The work done inside a `gpulab.trace()` block. It is filled in when the block ends."""

    basis: Basis
    source: str
    """The GPU that was measured, or the profile that the prediction used."""
    profile: Profile | None = None
    """What that GPU can do, where known."""
    spans: list[Span] = field(default_factory=list)
    """In the order of issue."""
    waits: list[Wait] = field(default_factory=list)
    seconds: float = 0.0
    """From the first operation to the end of the last, omitted ones too."""
    omitted_spans: int = 0
    """How many later spans a very long run left out."""
    inferred: bool = False
    """The bars were worked out from events, not reported by the GPU's profiler."""

    @property
    def provenance(self) -> str:
        """The basis and the source, in words."""
        inferred = ", bars inferred from events" if self.inferred else ""
        return provenance(self.basis, self.source) + inferred

    def explain(self) -> str:
        """Why the run took as long as it did, and what would shorten it."""
        from gpulab.timeline.explain import explain

        return _Paragraph(explain(self))

    def draw(self, lanes: Lanes = "engine") -> "Chart":
        """A chart for a notebook to show, with a lane for each "engine" or each "stream"."""
        from gpulab.timeline.drawing import timeline_chart

        return timeline_chart({"": self}, lanes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.html`, a page that needs no network, or `.json`, a trace for Perfetto."""
        from gpulab.timeline.export import save

        save(self, path)

    def __repr__(self) -> str:
        count = len(self.spans) + self.omitted_spans
        spans = "1 span" if count == 1 else f"{count:,} spans"
        return f"Timeline of {spans} in {format_seconds(self.seconds)}, {self.provenance}"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return self.draw()._repr_mimebundle_() | {"text/plain": repr(self)}
