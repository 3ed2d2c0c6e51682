"""The mean, spread and extremes of a source, or of each of its channels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.recipe import Op, Operands, Recipe, Reduction
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import stats
from gpulab.kernels.engine.stats import Channels, Summary

MAX_CHANNELS = 16_384


@dataclass(frozen=True)
class Stats(Op):
    """Count, sum, mean, standard deviation, minimum and maximum, as a `Summary`.

    With `per_channel`, a list with a `Summary` for each channel, that is, along the last axis.
    Sums are kept in double precision or better, whatever the items' type.
    """

    _: KW_ONLY
    per_channel: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.per_channel, bool | np.bool_):
            raise GpuLabError(f"per_channel is {self.per_channel!r}. Give True or False.")

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        dtype = layout.encoding.dtype
        channels = _channels(layout) if self.per_channel else Channels()

        def launches(chunk: Operands) -> list[Launch]:
            x, turn = chunk.inputs[0][: chunk.items], int(not chunk.first_turn)
            return [stats.stats(x, chunk.tallies, turn, channels, chunk.start, chunk.block_size)]

        def finish(tallies: np.ndarray) -> Summary | list[Summary]:
            rows = tallies.reshape(-1, 1).view(np.uint8)
            counts = (len(channels.items(each, 0, layout.count)) for each in range(len(rows)))
            found = [stats.summarize(row, dtype, n) for row, n in zip(rows, counts, strict=True)]
            return found if self.per_channel else found[0]

        reduction = Reduction(
            lambda raw: stats.by_channel(raw.ravel().view(stats.tally_dtype(dtype)), channels),
            lambda a, b: stats.by_channel(np.concatenate([a, b]), channels),
            finish,
            lambda chunk_items: stats.tally_bytes(dtype, chunk_items, channels),
        )
        return Recipe(
            dtype,
            layout.count,
            launches,
            frame=1 if channels.run else channels.number,
            reduction=reduction,
            needs_start=channels.run > 0,
        )


def _channels(layout: Layout) -> Channels:
    """Those that `channel=` would choose among."""
    whole = layout.cut_from or layout
    if len(whole.shape) < 2:
        return Channels()
    if not 1 <= (number := whole.shape[-1]) <= MAX_CHANNELS:
        raise GpuLabError(
            f"The source has shape {whole.shape}, so {number:,} channels along its last axis, and "
            f"Stats takes 1 to {MAX_CHANNELS:,}. If its rows are the channels, give its transpose; "
            f"or choose one, as with {spell(channel=0)}."
        )
    return Channels(number, whole.count // number if whole.order == "F" else 0)
