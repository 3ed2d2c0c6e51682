"""Reads and writes CSV files that pass through people's spreadsheets."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bs4 import UnicodeDammit

from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_size

MAX_BYTES = 20 * MiB
_FORMULA = re.compile(r"\s*[=+\-@]")


@dataclass(frozen=True)
class CsvTable:
    header: list[str]
    rows: list[list[str]]
    """Each is as long as the header, and none is empty."""

    def column(self, *names: str) -> int | None:
        """The first that has one of these names, whatever its letter case and spacing."""
        wanted = set(map(plain, names))
        return next((at for at, name in enumerate(self.header) if plain(name) in wanted), None)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def read_table(path: Path, is_header: Callable[[set[str]], object]) -> CsvTable | None:
    """From the first row whose names, made `plain`, satisfy `is_header`. None if no row does."""
    text = _text(path)
    for separator in ",;\t|":
        try:
            lines = csv.reader(
                io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
            )
            rows = [[cell.strip() for cell in line] for line in lines]
        except csv.Error:  # With the wrong separator, a stray quote can take in the whole file.
            continue
        for at, header in enumerate(rows):
            if is_header(set(map(plain, header))):
                below = [row for row in rows[at + 1 :] if any(row) and row != header]
                return CsvTable(
                    header, [(row + [""] * len(header))[: len(header)] for row in below]
                )
    return None


def _text(path: Path) -> str:
    if not path.is_file():
        raise GpuLabError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise GpuLabError(f"{path} is larger than {format_size(MAX_BYTES)}, which no class needs.")
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if decoded.unicode_markup is None or decoded.contains_replacement_characters:
        raise GpuLabError(f"{path} is not text. Save it from the spreadsheet as CSV UTF-8.")
    return decoded.unicode_markup


def number(text: str) -> float | None:
    """Marks are small, so a comma in one is the decimal mark."""
    try:
        value = float(unicodedata.normalize("NFKC", text).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def as_cell(value: str | float | None) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return "" if value is None else f"{round(value, 4) + 0:.10g}"
    text = re.sub(r"[\x00-\x1f\x7f]", " ", value)
    return f"'{text}" if _FORMULA.match(text) else text


def as_text(cell: str) -> str:
    """The reverse of `as_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_bytes(
    rows: Iterable[Sequence[str]], encoding: str = "utf-8-sig", quoting: Literal[0, 1] = 0
) -> bytes:
    """By default with the mark at the start that makes Excel read accents rightly."""
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue().encode(encoding)
