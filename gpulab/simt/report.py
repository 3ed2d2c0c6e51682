"""The report that `inspect_kernel` gives, as numbers, text and HTML."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields

from gpulab.lines import SourceLine
from gpulab.schedule.work import KernelWork
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.limits import Dim3
from gpulab.simt.runtime.recording import WarpAccess

BlockId = int | tuple[int, ...]

_BASIS = "Counted from the source, for every warp. A compiler may merge or move some accesses."


@dataclass(frozen=True, slots=True)
class Counts:
    """Memory traffic. A request is one instruction of one warp.

    Global memory moves whole 32-byte sectors. Shared memory needs a wavefront for each different
    word that is wanted from one bank. Constant memory needs a read for each different address.
    """

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    global_atomic_requests: int = 0
    global_atomic_sectors: int = 0
    shared_load_requests: int = 0
    shared_load_wavefronts: int = 0
    shared_store_requests: int = 0
    shared_store_wavefronts: int = 0
    shared_atomic_requests: int = 0
    shared_atomic_wavefronts: int = 0
    constant_requests: int = 0
    constant_reads: int = 0

    @classmethod
    def total(cls, *parts: Mapping[str, float]) -> "Counts":
        return cls(*(round(sum(part.get(f.name, 0) for part in parts)) for f in fields(cls)))

    def rows(self) -> list[tuple[str, int, int, str]]:
        """For each kind of access that occurs: its name, requests, cost, and the cost's unit."""
        names = [f.name for f in fields(self)]
        rows = []
        for requests, cost in zip(names[::2], names[1::2], strict=True):
            access, _, unit = cost.rpartition("_")
            if count := getattr(self, requests):
                rows.append((access.replace("_", " "), count, getattr(self, cost), unit))
        return rows

    def __repr__(self) -> str:
        counts = ((f.name, getattr(self, f.name)) for f in fields(self))
        return f"Counts({', '.join(f'{name}={count}' for name, count in counts if count)})"


@dataclass(frozen=True, slots=True, repr=False)
class Report:
    """The traffic of one launch, in total and line by line."""

    name: str
    grid: Dim3
    block: Dim3
    counts: Counts
    lines: dict[SourceLine, Counts]
    """The lines that touch memory, in source order."""
    flags: tuple[Flag, ...]
    work: KernelWork
    _watch: Callable[[BlockId, int], list[WarpAccess]] = field(compare=False)

    def warp(self, block: BlockId = 0, warp: int = 0) -> list[WarpAccess]:
        """The accesses of one warp, in the order that it made them: at most the first 1,000.

        `block` is a `blockIdx`, or a number that counts along x first. This runs the launch
        again, on a copy of the arguments as they first were.
        """
        return self._watch(block, warp)

    def _title(self) -> str:
        grid, block = (
            " x ".join(map(str, sizes[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]))
            for sizes in (self.grid, self.block)
        )
        return f"{self.name} on {grid} block{'s' * (grid != '1')} of {block} threads"

    def _table(self) -> list[tuple[str, ...]]:
        table: list[tuple[str, ...]] = [("Line", "Access", "Requests", "Cost", "Per request")]
        places = [(f"{line.number}: {line.text}", counts) for line, counts in self.lines.items()]
        for place, counts in [*places, ("Total", self.counts)]:
            for position, (access, requests, cost, unit) in enumerate(counts.rows()):
                numbers = f"{requests:,}", f"{cost:,} {unit}", f"{cost / requests:.3g}"
                table.append(("" if position else place, access, *numbers))
        return table

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = (
            "  ".join(
                f"{cell:{side}{width}}"
                for cell, side, width in zip(row, "<<>>>", widths, strict=True)
            )
            for row in table
        )
        return "\n".join([self._title(), *rows, *map(str, self.flags), _BASIS])

    def _repr_html_(self) -> str:
        head, *rows = ([html.escape(cell) for cell in row] for row in self._table())
        body = "".join(
            _row("td", [f"<code>{row[0]}</code>" * bool(row[0]), *row[1:]]) for row in rows
        )
        flags = "".join(
            f"<p><code>{html.escape(str(flag.line))}</code><br>{html.escape(flag.message)}</p>"
            for flag in self.flags
        )
        return (
            f"<p><b>{html.escape(self._title())}</b></p>"
            f"<table><thead>{_row('th', head)}</thead><tbody>{body}</tbody></table>"
            f"{flags}<p><small>{_BASIS}</small></p>"
        )


def _row(tag: str, cells: list[str]) -> str:
    sides = zip(cells, ("left", "left", "right", "right", "right"), strict=True)
    row = "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for cell, side in sides)
    return f"<tr>{row}</tr>"
