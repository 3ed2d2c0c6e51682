"""From all that a source holds to the part that was asked for."""

from dataclasses import dataclass, replace

from gpulab.engine.layout import Layout
from gpulab.engine.sources.options import ORDER_NAMES, SourceOptions, spell
from gpulab.errors import GpuLabError


@dataclass(frozen=True)
class StoredArray:
    """An array, and the byte of its file or buffer at which it starts."""

    layout: Layout
    start: int = 0

    @property
    def stop(self) -> int:
        return self.start + self.layout.stored_bytes


def check_agreement(name: str, layout: Layout, options: SourceOptions, cure: str) -> None:
    """Refuse options that contradict a source which describes itself. `cure` overrules it."""
    stored, item, order = layout.encoding.stored, options.item, options.order
    if item is not None and item not in (stored.newbyteorder("="), layout.encoding.dtype):
        raise GpuLabError(
            f"{name} says that it holds {stored.name}, but the dtype is given as {item.name}. "
            f"Leave the dtype out, or {cure}."
        )
    if order and stored.newbyteorder(order) != stored:
        raise GpuLabError(
            f"{name} says that it is {ORDER_NAMES[stored.str[0]]}-endian, but the byte order is "
            f"given as {ORDER_NAMES[order]}. Leave the byte order out, or {cure}."
        )
    if options.offset_bytes:
        raise GpuLabError(
            f"An offset is for raw files, and {name} says where its own data start. "
            f"Leave the offset out, or {cure}."
        )


def select(name: str, whole: StoredArray, options: SourceOptions) -> StoredArray:
    """Apply `channels`, then `channel`, then `count`."""
    extent = whole
    if options.channels is not None:
        extent = replace(extent, layout=_interleave(name, extent.layout, options.channels))
    if options.channel is not None:
        extent = _one_channel(name, extent, options.channel)
    if options.count is not None:
        extent = replace(extent, layout=_first_items(name, extent.layout, options.count))
    return extent


def _interleave(name: str, layout: Layout, channels: int) -> Layout:
    if len(layout.shape) > 1:
        if layout.shape[-1] != channels:
            raise GpuLabError(
                f"{name} has {layout.shape[-1]:,} channels along its last axis, not {channels:,}. "
                "Leave the number of channels out."
            )
        return replace(layout, interleaved=channels if layout.order == "C" else 1)
    if layout.count % channels:
        raise GpuLabError(
            f"{name} has {layout.count:,} items, which {channels:,} channels cannot share evenly. "
            "Check the number of channels and the dtype."
        )
    shape = (layout.count // channels, channels) if channels > 1 else layout.shape
    return replace(layout, shape=shape, order="C", interleaved=channels)


def _one_channel(name: str, extent: StoredArray, channel: int) -> StoredArray:
    layout = extent.layout
    if len(layout.shape) < 2:
        if channel == 0:
            return extent
        raise GpuLabError(
            f"{name} has one channel, so no channel {channel}. If several take turns in it, "
            f"say how many, as with {spell(channels=channel + 1)}."
        )
    channels = layout.shape[-1]
    if channel >= channels:
        raise GpuLabError(
            f"{name} has {channels:,} channels, so no channel {channel}. They count from 0."
        )
    chosen = replace(layout, shape=layout.shape[:-1], interleaved=1)
    if layout.order == "F":  # The last axis is the slowest, so a channel lies in one piece.
        return StoredArray(chosen, extent.start + channel * chosen.stored_bytes)
    encoding = replace(layout.encoding, channels=channels, channel=channel)
    return StoredArray(replace(chosen, encoding=encoding), extent.start)


def _first_items(name: str, layout: Layout, count: int) -> Layout:
    if count > layout.count:
        raise GpuLabError(
            f"The count is {count:,}, but {name} has only {layout.count:,} items to give. "
            "Lower the count or leave it out."
        )
    if count % layout.interleaved:
        raise GpuLabError(
            f"The count is {count:,}, which {layout.interleaved} channels cannot share evenly. "
            f"Give a multiple of {layout.interleaved}, or choose one with {spell(channel=0)}."
        )
    flat = layout.interleaved == 1
    shape = (count,) if flat else (count // layout.interleaved, layout.interleaved)
    return replace(layout, shape=shape, order="C", cut_from=layout)
