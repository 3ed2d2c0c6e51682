"""Raw files: bare items, of which only the caller knows the type."""

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources import lookalikes
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.errors import GpuLabError


def describe(handle: FileHandle, options: SourceOptions) -> StoredArray:
    """The whole frames that follow the offset. A frame has one item for each channel."""
    if not options.raw:
        refuse_lookalikes(handle, options)
    if (item := options.item) is None:
        raise GpuLabError(
            f"{handle.name} has no header to say what its items are. Give a dtype, such as "
            f"{spell(dtype='f4')} for 32-bit floats, or >f4 for big-endian ones."
        )
    if options.channel is not None and options.channels is None:
        raise GpuLabError(
            f"{handle.name} has no header to say how many channels take turns in it. Say how "
            f"many, as with {spell(channels=max(options.channel + 1, 2))}."
        )
    start, channels = options.offset_bytes, options.channels or 1
    if start > handle.size:
        raise GpuLabError(
            f"The offset is {start:,} bytes, but {handle.name} has only {handle.size:,}. Lower it."
        )
    frames, spare = divmod(handle.size - start, channels * item.itemsize)
    if spare and options.count is None:
        unit = f"{channels}-channel frames of {item.name}" if channels > 1 else f"{item.name} items"
        count = frames * (channels if options.channel is None else 1)
        raise GpuLabError(
            f"{handle.name} has {handle.size - start:,} bytes{' after the offset' * bool(start)}, "
            f"which is not a whole number of {unit} ({spare} left over). Check the dtype, skip a "
            f"header with an offset, or leave the rest out with {spell(count=count)}."
        )
    stored = item.newbyteorder(options.order or "=")
    return StoredArray(Layout(Encoding(stored), (frames * channels,)), start)


def refuse_lookalikes(handle: FileHandle, options: SourceOptions) -> None:
    """Refuse a file that is plainly something other than bare items."""
    start = options.offset_bytes
    # Who gives both ends of the data has looked inside the container, but may not know that
    # Fortran has put markers between them.
    if start > 0 and options.count is not None and (item := options.item) is not None:
        items = options.count * (1 if options.channel is None else options.channels or 1)
        found = lookalikes.fortran_records(handle, start, start + items * item.itemsize)
    else:
        found = lookalikes.container(handle) or lookalikes.fortran_records(handle, 0, handle.size)
    if found := found or lookalikes.text(handle, start):
        raise GpuLabError(
            f"{handle.name} looks like {found.what}, not bare items. {found.cure}. "
            f"To read its bytes as they are, use {spell(raw=True)}."
        )
