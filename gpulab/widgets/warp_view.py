"""What the 32 lanes of a warp touch, line by line."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from gpulab.errors import GpuLabError
from gpulab.lines import SourceLine
from gpulab.simt import WARP_THREADS, Report
from gpulab.widgets.controls import Control
from gpulab.widgets.explorer import Explorer, View
from gpulab.widgets.warp_charts import cost_in_words, warp_chart

_MOST_POSITIONS = 64
_MOST_CHARTS = 6


class WarpView(Explorer):
    """The sectors or banks that one warp touches, from a `gpulab.inspect_kernel` report.

    The controls are `line`, `block`, `warp` and `visit`: which time through a line that is in a
    loop. It opens on the line whose requests cost the most. `line` can name another, by its number
    or by a kind of access in the report, such as "shared load".
    """

    def __init__(self, report: Report, *, show: Iterable[str] | None = None, **values: Any) -> None:
        if not isinstance(report, Report):
            raise GpuLabError(
                f"WarpView takes a report, not {type(report).__name__}. Make one with "
                "gpulab.inspect_kernel(kernel, grid, block, *arguments)."
            )
        if not report.lines:
            raise GpuLabError(f"{report.name} touched no memory, so there is nothing to show.")
        self._report = report
        # Each warp that is followed runs the launch again.
        self._accesses = functools.lru_cache(_MOST_POSITIONS)(report.warp)
        if isinstance(number := values.get("line"), int):
            values["line"] = next((line for line in report.lines if line.number == number), number)
        elif isinstance(access := values.get("line"), str) and access[:1].isalpha():
            values["line"] = _costliest_line(report, access)
        super().__init__(self._controls(), show=show, **values)

    def draw(self, **values: Any) -> Iterator[View]:
        line, visit = values["line"], values["visit"]
        made = self._accesses(values["block"], values["warp"])
        accesses = [access for access in made if (access.line, access.visit) == (line, visit)]
        words = [
            f"Over all warps, this line makes {requests:,} {name} requests, "
            f"averaging {cost_in_words(cost / requests, unit)}."
            for name, requests, cost, unit in self._report.lines[line].rows()
        ]
        words += [flag.message for flag in self._report.flags if flag.line == line]
        if len(accesses) > _MOST_CHARTS:
            words.append(f"The first {_MOST_CHARTS} of its {len(accesses)} accesses are drawn.")
        missed = f"This warp was not seen to make visit {visit} to that line. Try another."
        charts = [warp_chart(access) for access in accesses[:_MOST_CHARTS]]
        yield View(charts, "\n".join(words), problem="" if accesses else missed)

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "The lanes fall on the same pattern of addresses, so the cost is the same."

    def _controls(self) -> list[Control]:
        report = self._report
        visits = max((access.visit for access in self._accesses(0, 0)), default=1)
        warps = math.ceil(math.prod(report.block) / WARP_THREADS)
        return [
            Control(
                "line", "Line", list(report.lines), _costliest_line(report), _line_label, "menu"
            ),
            Control("block", "Block", _some_of(math.prod(report.grid)), 0),
            Control("warp", "Warp", range(warps), 0),
            Control("visit", "Visit", [n + 1 for n in _some_of(visits)], 1),
        ]


def _costliest_line(report: Report, access: str = "") -> SourceLine:
    """The line whose requests cost the most, of those whose kind starts with `access`."""
    costs = [
        (cost / requests, line)
        for line, counts in report.lines.items()
        for kind, requests, cost, _ in counts.rows()
        if kind.startswith(access.lower())
    ]
    if not costs:
        kinds = ", ".join(repr(kind) for kind, *_ in report.counts.rows())
        raise GpuLabError(f"No line of {report.name} makes a {access}. Use one of {kinds}.")
    return max(costs, key=lambda pair: pair[0])[1]


def _line_label(line: SourceLine) -> str:
    return f"{line.number}: {line.text}"


def _some_of(count: int) -> list[int]:
    """The first numbers below `count`, and the last, where a ragged tail would be."""
    return sorted({*range(min(count, _MOST_POSITIONS - 1)), count - 1})
