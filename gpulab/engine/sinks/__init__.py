"""Where results go: a file that appears whole or not at all, or an array."""

import os
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sinks import arrays, files
from gpulab.engine.sinks.base import Sink
from gpulab.engine.sources import Source
from gpulab.engine.sources.options import parse_byte_order
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray

__all__ = ["Sink", "check_output", "open_sink", "stored_layout"]


def open_sink(
    out: object, layout: Layout, durable: bool = False, sources: Sequence[Source] = ()
) -> Sink:
    """A place for an array's stored bytes: a path, an array, or None for a new array.

    Use it in a `with` block, which commits on a clean exit and discards on any exception.
    """
    if isinstance(out, str | os.PathLike):
        return files.FileSink(files.prepare_file(out, layout, sources), layout, durable)
    return arrays.open_array(out, layout, durable, sources)


def check_output(out: object, layout: Layout, sources: Sequence[Source] = ()) -> None:
    """Refuse what `open_sink` would, and touch nothing."""
    if isinstance(out, str | os.PathLike):
        files.check_file(out, layout, sources)
    else:
        arrays.check_array(out, layout, sources)


def stored_layout(
    out: object,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    order: Literal["C", "F"],
    asked: str | None,
) -> Layout:
    """The result as `out` will store it, in the byte order `asked` for or an array's own."""
    byte_order = parse_byte_order(asked)
    stored = np.dtype(dtype).newbyteorder(byte_order or "=")
    if isinstance(out, HostArray) and out.dtype == stored.newbyteorder():
        if byte_order and stored.itemsize > 1:
            raise GpuLabError(
                f"The output array is {out.dtype.str}, but {stored.str} is asked for. Leave the "
                "output's byte order out: an array keeps its own."
            )
        stored = out.dtype
    return Layout(Encoding(stored), tuple(int(length) for length in shape), order)
