"""The ops that take no settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, same_shape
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
            return [stats.stats(x, chunk.scratch, chunk.turn, chunk.block_size)]

        return Recipe(
            dtype,
            layout.count,
            launches,
            scratch_bytes=lambda chunk_items: stats.tally_bytes(dtype, chunk_items),
            summarize=lambda tallies: stats.summarize(tallies, dtype, layout.count),
        )
