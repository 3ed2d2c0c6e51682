"""How many items fall in each bin."""

import math
import numbers
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, Reduction
from gpulab.engine.settings import whole_number
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import linear
from gpulab.kernels.engine.histogram import histogram

MAX_BINS = 2**24


class BinCounts(NamedTuple):
    """What `Histogram` found."""

    counts: np.ndarray
    edges: np.ndarray


@dataclass(frozen=True)
class Histogram(Op):
    """`(counts, edges)`, as from `np.histogram`, of the items of every channel together.

    Give a number of even `bins` and their `range`, `(lowest, highest)`; or give the edges as
    `bins`. The last bin holds its right edge too. NaNs and items outside the edges are left out.
    """

    bins: int | Sequence[float] | np.ndarray
    range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.bins, list | tuple | range | np.ndarray):
            object.__setattr__(self, "bins", _checked_edges(self.bins))
            object.__setattr__(self, "range", None)  # NumPy ignores it too
        else:
            object.__setattr__(self, "bins", whole_number(self.bins, "bins", MAX_BINS))
            object.__setattr__(self, "range", _checked_range(self.range))

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = layout.encoding.dtype
        edges, limits = self._edges(dtype), self._limits(dtype)

        def launches(chunk: Operands) -> list[Launch]:
            x, table = chunk.inputs[0][: chunk.items], chunk.table.view(np.float64)
            counts = chunk.tallies.view(np.int64)
            return [
                *([linear.clear(counts, chunk.block_size)] if chunk.first_turn else []),
                histogram(x, table, counts, limits, chunk.block_size),
            ]

        reduction = Reduction(
            lambda tallies: tallies.view(np.int64).sum(axis=0),
            operator.add,
            lambda counts: BinCounts(counts, edges.copy()),
            lambda chunk_items: 8 * (edges.size - 1),
        )
        table = edges.astype(np.float64)
        return Recipe(dtype, layout.count, launches, reduction=reduction, table=table)

    @np.errstate(all="ignore")
    def _edges(self, dtype: np.dtype) -> np.ndarray:
        """NumPy's own, which have the precision of floating-point items."""
        if dtype.kind == "c":
            raise GpuLabError(
                "Histogram takes real items, and these are complex. Store their magnitudes with "
                "Map(abs) first, or count them in a Reduce."
            )
        try:
            nothing = np.empty(0, np.uint8 if dtype.kind == "b" else dtype)
            edges = np.histogram_bin_edges(nothing, self.bins, self.range)
            if self.range is None or np.isfinite(edges).all():
                return edges
        except (ValueError, TypeError, OverflowError):
            pass
        raise GpuLabError(
            f"The range {self.range} cannot be cut into {self.bins:,} bins with edges of type "
            f"{np.result_type(dtype, 0.0)}. Use fewer bins, or another range."
        )

    def _limits(self, dtype: np.dtype) -> tuple[float, float]:
        """NumPy compares integers with a range of integers exactly, and not as floats."""
        if dtype.kind == "f":
            return -math.inf, math.inf
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = self.range or (None, None)
        first = max(int(low), least) if isinstance(low, numbers.Integral) else least
        last = min(int(high), most) if isinstance(high, numbers.Integral) else most
        return (first, last) if first <= last else (most, least)


def _checked_range(given: object) -> tuple[float, float]:
    ends = tuple(given) if isinstance(given, tuple | list | np.ndarray) else ()
    is_pair = len(ends) == 2 and all(isinstance(end, numbers.Real) for end in ends)
    if not (is_pair and -math.inf < ends[0] <= ends[1] < math.inf):
        raise GpuLabError(
            f"Histogram's range is {given!r}. Give two finite numbers, the lower first. The "
            "source is read only once, so to span it all, take min and max from Stats first."
        )
    return ends[0], ends[1]


def _checked_edges(given: Sequence[float] | np.ndarray) -> np.ndarray:
    try:
        edges = np.array(given[: MAX_BINS + 2])
    except (ValueError, IndexError):  # Its rows are ragged, or it has no axes.
        edges = np.empty(0)
    is_list = edges.dtype.kind in "iuf" and edges.ndim == 1 and 2 <= edges.size <= MAX_BINS + 1
    if not (is_list and (edges[:-1] <= edges[1:]).all()):
        raise GpuLabError(
            f"Histogram's edges are {given!r:.60}. Give from 2 to {MAX_BINS + 1:,} real numbers, "
            "in rising order."
        )
    if edges.dtype.kind != "f" and not -(2**53) < int(edges[0]) <= int(edges[-1]) < 2**53:
        raise GpuLabError(
            "Histogram compares items with edges as float64, which cannot hold integers past "
            "2**53. Give the edges as floats, or give a number of bins and a range."
        )
    return edges
