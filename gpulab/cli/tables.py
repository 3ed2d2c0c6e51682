"""Saves a spectrum or a histogram, as CSV or as NumPy's .npz."""

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING

from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    import numpy as np

    from gpulab.engine.layout import Layout

    Table = tuple[np.ndarray, np.ndarray]

OPS = {"spectrum": ("frequencies", "density"), "histogram": ("counts", "edges")}
"""The ops that give a table, and the names of its two arrays."""


def check_path(out: str) -> None:
    """Refuse a place that `save` could not use, before a long run is spent on it."""
    from gpulab.engine.sinks import check_output

    if Path(out).suffix.lower() not in (".csv", ".npz"):
        raise GpuLabError(
            f"Cannot tell what form {out} should have. The result is two arrays: end the name "
            "in .csv for a table, or in .npz for np.load."
        )
    check_output(out, _bytes(0))


def save(out: str, op: str, table: "Table") -> Path:
    """The file appears whole or not at all."""
    import numpy as np

    from gpulab.engine.sinks.files import FileSink
    from gpulab.engine.sources.handle import user_path

    if Path(out).suffix.lower() == ".npz":
        arrays: dict = dict(zip(OPS[op], table, strict=True))
        np.savez(archive := io.BytesIO(), **arrays)
        content = archive.getvalue()
    else:
        content = _as_csv(columns(op, table)).encode()
    with FileSink(path := user_path(out), _bytes(len(content)), durable=True) as sink:
        sink.write_from(np.frombuffer(content, np.uint8), 0)
    return path


def columns(op: str, table: "Table") -> "dict[str, np.ndarray]":
    """A row for each bin."""
    if op == "histogram":
        counts, edges = table
        return {"low": edges[:-1], "high": edges[1:], "count": counts}
    frequencies, density = table
    if density.ndim == 1:
        return {"frequency": frequencies, "density": density}
    return {"frequency": frequencies} | {f"density_{i}": each for i, each in enumerate(density.T)}


def _as_csv(columns: "dict[str, np.ndarray]") -> str:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([list(columns), *rows])
    return text.getvalue()


def _bytes(nbytes: int) -> "Layout":
    import numpy as np

    from gpulab.engine.layout import Encoding, Layout

    return Layout(Encoding(np.dtype(np.uint8)), (nbytes,))
