"""A fault and its cure. A rule looks for one fault, and sketches the run with it mended."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpulab.lines import SourceLine
from gpulab.timeline.explain.controls import CODE
from gpulab.timeline.spans import Span, Wait


@dataclass(frozen=True)
class Advice:
    """One fault and its cure."""

    cause: str
    """A short fixed name, such as "pageable memory"."""
    finding: str
    change: str
    seconds: float
    """An estimate of the run's time after the change. It ranks advice and is not shown."""
    line: SourceLine | None = None
    needs: tuple[str, ...] = (CODE,)
    """The controls that the change moves."""


def costliest_line(spans: Iterable[Span] | Iterable[Wait]) -> SourceLine | None:
    seconds: dict[SourceLine, float] = defaultdict(float)
    for span in spans:
        if span.line:
            seconds[span.line] += span.end - span.start
    return max(seconds, key=seconds.__getitem__, default=None)
