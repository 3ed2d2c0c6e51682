"""The ops that take no settings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, Reduction, same_shape
from gpulab.kernels.engine import stats


@dataclass(frozen=True)
class Copy(Op):
    """A copy through the GPU, decoded: it has native byte order unless the caller asks."""

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = layout.encoding.dtype
        return Recipe(dtype, layout.count, lambda chunk: [], same_shape(layout, dtype))


@dataclass(frozen=True)
class Stats(Op):
    """Count, sum, mean, standard deviation, minimum and maximum, as a `Summary`.

    Sums are kept in double precision or better, whatever the items' type.
    """

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = layout.encoding.dtype

        def launches(chunk: Operands) -> list[Launch]:
            x = chunk.inputs[0][: chunk.items]
            return [stats.stats(x, chunk.tallies, chunk.turn, chunk.block_size)]

        reduction = Reduction(
            lambda tallies: stats._merged(tallies.ravel().view(stats.tally_dtype(dtype))),
            lambda a, b: stats._merged(np.concatenate([a, b])),
            lambda tally: stats.summarize(tally.view(np.uint8), dtype, layout.count),
            lambda chunk_items: stats.tally_bytes(dtype, chunk_items),
        )
        return Recipe(dtype, layout.count, launches, reduction=reduction)
