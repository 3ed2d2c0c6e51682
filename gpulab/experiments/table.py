"""What every experiment returns."""

import html
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.timeline import Basis
from gpulab.units import format_rate, format_seconds, format_size, parse_size

Row = dict[str, Any]

_ROWS_SHOWN = 120
_FORMATS: Mapping[str, Any] = {
    "s": format_seconds,
    "bytes": format_size,
    "bytes/s": format_rate,
    "fraction": lambda share: f"{share:.0%}" if abs(share) >= 0.1 else f"{100 * share:.2g}%",
    "ratio": lambda ratio: f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x",
}
_ORIGINS = {"measured": "measured on", "recorded": "recorded on", "predicted": "predicted by"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Table:
    """Rows of results, and where they came from. It prints as text, and as HTML in a notebook.

    `table["seconds"]` is a column, iterating gives rows, and `pandas.DataFrame(table.rows)` works.
    """

    title: str
    columns: Mapping[str, str]
    """Each column's name and unit: "s", "bytes", "bytes/s", "fraction", "ratio" or ""."""
    rows: tuple[Row, ...]
    basis: Basis
    source: str
    """The GPU, or the model, behind the numbers."""
    notes: tuple[str, ...] = ()
    """Sentences that go with the rows, such as why some settings have none."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        self._require(column)
        return [row[column] for row in self.rows]

    def where(self, **values: Any) -> "Table":
        """The rows that have these values. A list stands for any of its items."""
        rows = self.rows
        for column, value in values.items():
            self._require(column)
            wanted = each_of(value)
            if self.columns[column] == "bytes":
                wanted = [parse_size(size, column) for size in wanted]
            rows = tuple(row for row in rows if row[column] in wanted)
        return replace(self, rows=rows)

    def row(self, **values: Any) -> Row:
        """The one row that has these values."""
        rows = self.where(**values).rows
        if len(rows) != 1:
            raise GpuLabError(
                f"{len(rows)} rows match {values}, not one. Print the table to see what it holds."
            )
        return rows[0]

    def sorted_by(self, column: str, *, reverse: bool = False) -> "Table":
        """The same rows, in the order of one column."""
        self._require(column)
        rows = sorted(self.rows, key=lambda row: row[column], reverse=reverse)
        return replace(self, rows=tuple(rows))

    def __repr__(self) -> str:
        grid = [list(self.columns), *self._cells()]
        forms = [
            f"{'<' if self._is_text(column[0]) else '>'}{max(map(len, column))}"
            for column in zip(*grid, strict=True)
        ]
        lines = ["  ".join(map(format, cells, forms)).rstrip() for cells in grid]
        return "\n".join([self._caption(), *lines, *self._footnotes()])

    def _repr_html_(self) -> str:
        sides = ["left" if self._is_text(name) else "right" for name in self.columns]

        def line(tag: str, cells: list[str]) -> str:
            return "".join(
                f'<{tag} style="text-align:{side}">{_breakable(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{line('td', cells)}</tr>" for cells in self._cells())
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._footnotes())
        return (
            f"<p><b>{html.escape(self._caption())}</b></p>"
            '<table style="margin-left:0">'
            f"<thead><tr>{line('th', list(self.columns))}</tr></thead>"
            f"<tbody>{body}</tbody></table>{notes}"
        )

    def _require(self, column: str) -> None:
        if not isinstance(column, str) or column not in self.columns:
            raise GpuLabError(
                f"There is no column {column!r}. The columns are {', '.join(self.columns)}; "
                "for a row, use table.rows or table.row()."
            )

    def _is_text(self, column: str) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def _caption(self) -> str:
        return f"{self.title} ({_ORIGINS[self.basis]} {self.source})"

    def _cells(self) -> list[list[str]]:
        shown = self.rows[:_ROWS_SHOWN]
        return [[show(row[name], unit) for name, unit in self.columns.items()] for row in shown]

    def _footnotes(self) -> list[str]:
        hidden = len(self.rows) - _ROWS_SHOWN
        more = [f"... and {hidden:,} more rows: narrow them with .where()."] if hidden > 0 else []
        return [*more, *self.notes]


def show(value: Any, unit: str) -> str:
    """One value, as people read it."""
    if unit in _FORMATS:
        return _FORMATS[unit](value)
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)


def each_of(given: Any) -> list[Any]:
    """The values in `given`, which is one value or several, as plain Python objects."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    values = given if several else [given]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _breakable(cell: str) -> str:
    """A long name may go on two lines, so that the table fits a narrow pane."""
    return html.escape(cell).replace("_", "_<wbr>")
