"""From all that a source holds to the part that was asked for."""

import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.blocks import Sliceable
from gpulab.engine.sources.dtypes import ORDER_NAMES, describe_items
from gpulab.engine.sources.handle import FileStamp
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.errors import GpuLabError

MOST_AXES = 64
"""NumPy's own limit."""


@dataclass(frozen=True)
class StoredArray:
    """An array, and the byte of its file or buffer at which it starts."""

    layout: Layout
    start: int = 0
    sample_rate: float | None = None
    open_decoder: Callable[[], AbstractContextManager[Sliceable]] | None = None
    """Where the items do not lie bare in the file: opens them through a library."""
    companions: tuple[FileStamp, ...] = ()
    """Other files that it was read from."""
    warning: str = ""
    """What its reader should be told. For a list, only the first file's that has one is shown."""

    @property
    def stop(self) -> int:
        return self.start + self.layout.stored_bytes


def check_shape(shape: tuple[int, ...]) -> None:
    """Raise ValueError for a header's shape that no array can have."""
    if len(shape) > MOST_AXES:
        raise ValueError(f"its shape has {len(shape)} axes, and the limit is {MOST_AXES}")
    whole = all(type(length) is int and length >= 0 for length in shape)
    # NumPy works out strides even for an empty array, and the widest item takes 16 bytes.
    if not whole or 16 * math.prod(length or 1 for length in shape) > sys.maxsize:
        raise ValueError(f"its shape is {shape}")


def reconcile(
    name: str, layout: Layout, options: SourceOptions, cure: str, *, any_order: bool = False
) -> Layout:
    """The layout of a source that describes itself. Options that contradict it are refused.

    `cure` says how to overrule the source.
    """
    encoding, stated, order = layout.encoding, options.encoding, options.order
    stored = encoding.stored
    if stated is not None and _holds_iq_columns(layout, stated):
        layout = Layout(replace(stated, stored=stored), layout.shape[:-1])
    elif stated is not None and not _agrees(encoding, stated):
        raise GpuLabError(
            f"{name} says that it holds {_native_items(encoding)}, but the dtype is given as "
            f"{_native_items(stated)}. Leave the dtype out, or {cure}."
        )
    if order and not any_order and stored.newbyteorder(order) != stored:
        raise GpuLabError(
            f"{name} says that it is {ORDER_NAMES[stored.str[0]]}-endian, but the byte order is "
            f"given as {ORDER_NAMES[order]}. Leave the byte order out, or {cure}."
        )
    if options.offset_bytes:
        raise GpuLabError(
            f"An offset is for raw files, and {name} says where its own data start. "
            f"Leave the offset out, or {cure}."
        )
    return layout


def _holds_iq_columns(layout: Layout, stated: Encoding) -> bool:
    """Radio programs keep I and Q as the two channels of a WAV file, or as two columns."""
    stored = layout.encoding.stored
    in_pairs = len(layout.shape) > 1 and layout.shape[-1] == 2 and layout.order == "C"
    same_type = stated.stored.newbyteorder("=") == stored.newbyteorder("=")
    return stated.iq and in_pairs and same_type and layout.encoding == Encoding(stored)


def _agrees(encoding: Encoding, stated: Encoding) -> bool:
    """A NumPy dtype may name the stored type or the decoded one."""
    item, stored = stated.stored.newbyteorder("="), encoding.stored.newbyteorder("=")
    if stated.decoded is not None:
        return replace(stated, stored=item) == replace(encoding, stored=stored)
    return item == encoding.dtype or (item == stored and not encoding.iq)


def _native_items(encoding: Encoding) -> str:
    return describe_items(replace(encoding, stored=encoding.stored.newbyteorder("=")))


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


def select_from_array(name: str, layout: Layout, options: SourceOptions) -> StoredArray:
    """Check the options against an array, which describes itself, and apply them."""
    if options.raw or options.hdu is not None or options.dataset is not None:
        raise GpuLabError("`dataset`, `raw` and `hdu` are for files. Leave them out for an array.")
    layout = reconcile(name, layout, options, "give a slice or a `view` of the array")
    return select(name, StoredArray(layout), options)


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
        return replace(extent, layout=chosen, start=extent.start + channel * chosen.stored_bytes)
    encoding = replace(layout.encoding, channels=channels, channel=channel)
    return replace(extent, layout=replace(chosen, encoding=encoding))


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
