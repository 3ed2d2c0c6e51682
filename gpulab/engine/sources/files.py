"""Files as sources: which format, and read or mapped."""

import mmap
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from gpulab.engine.sources import fits, npy, raw, wav
from gpulab.engine.sources.base import Extent, Source
from gpulab.engine.sources.handle import FileHandle, user_path
from gpulab.engine.sources.mapped import copy_mapped
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray, check_agreement, select
from gpulab.errors import GpuLabError

_AS_RAW = f"take the file as bare items with {spell(raw=True)}"


@dataclass(frozen=True)
class _Format:
    """A file format with a header that the engine can read."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read_header: Callable[[FileHandle, SourceOptions], StoredArray]


_FITS = _Format("FITS", (".fits", ".fit", ".fts"), fits.recognises, fits.read_header)
_FORMATS = (
    _Format(".npy", (".npy",), npy.recognises, npy.read_header),
    _Format("WAV", (".wav", ".wave"), wav.recognises, wav.read_header),
    _FITS,
)


class FileSource(Source):
    """A file, read with `pread`: the system copies from its cache straight into the buffer."""

    def __init__(self, handle: FileHandle, extent: StoredArray) -> None:
        self.name, self.layout, self.identity = handle.name, extent.layout, handle.identity
        self._handle, self._start = handle, extent.start
        self.preadable = hasattr(os, "preadv")
        if self.preadable:
            self.file = handle.stream.fileno(), extent.start

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        if self._handle.fill(buffer.data, self._start + start) < buffer.size:
            raise self.shrunk_error()

    def open_extents(self, start: int, stop: int) -> AbstractContextManager[list[Extent]]:
        extent = Extent(self._handle.stream.fileno(), self._start + start, stop - start)
        return nullcontext([extent] if extent.nbytes else [])

    def has_changed(self) -> bool:
        return self._handle.has_changed()

    def close(self) -> None:
        self._handle.stream.close()


class MappedFileSource(FileSource):
    """A file, mapped: a page fault brings each part in as the copy reaches it."""

    def __init__(self, handle: FileHandle, extent: StoredArray) -> None:
        super().__init__(handle, extent)
        self.file, self.preadable = None, False
        try:
            self._map = mmap.mmap(handle.stream.fileno(), extent.stop, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            raise GpuLabError(
                f"{self.name} cannot be mapped ({error}). Use {spell(read_method='pread')}."
            ) from error
        self._bytes = np.frombuffer(self._map, np.uint8)[extent.start :]

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        stop = start + buffer.size
        if not copy_mapped(buffer, self._bytes[start:stop], self._map, self._start + stop):
            raise self.shrunk_error()

    def close(self) -> None:
        # The map goes with its last view: a traceback may hold one, and then `close` would fail.
        del self._bytes, self._map
        super().close()


def open_file(path: str | os.PathLike, options: SourceOptions) -> Source:
    """Open a file of any format that gpulab reads."""
    handle = FileHandle(user_path(path))
    try:
        form = None if options.raw else _format_of(handle)
        if options.hdu is not None and form is not _FITS:
            raise GpuLabError(f"{handle.name} is not read as FITS, so has no HDU. Leave that out.")
        whole = _read_header(handle, form, options) if form else raw.describe(handle, options)
        extent = select(handle.name, whole, options)
        _check_complete(handle, extent)
        mapped = options.read_method == "mmap" and extent.layout.count  # Nothing cannot be mapped.
        source = (MappedFileSource if mapped else FileSource)(handle, extent)
        if form is None:
            swapped = whole.layout.encoding.stored.newbyteorder().str
            source.swap_cure = f"If so, use {spell(dtype=swapped)}."
        return source
    except BaseException:
        handle.stream.close()
        raise


def _format_of(handle: FileHandle) -> _Format | None:
    """What a file starts with counts for more than its name."""
    head = handle.peek(0, 16)
    if known := next((form for form in _FORMATS if form.recognises(head)), None):
        return known
    for form in _FORMATS:
        if handle.path.suffix.lower() in form.suffixes:
            raw.refuse_lookalikes(handle, SourceOptions())
            raise GpuLabError(
                f"{handle.name} is named as a {form.name} file but does not start as one. "
                f"Check that it was written or copied whole, or {_AS_RAW} and a dtype."
            )
    return None


def _read_header(handle: FileHandle, form: _Format, options: SourceOptions) -> StoredArray:
    try:
        whole = form.read_header(handle, options)
    except (GpuLabError, Warning):
        raise
    except Exception as error:  # Each library has its own ways to choke on a damaged header.
        reason = next(iter(str(error).splitlines()), type(error).__name__)
        raise GpuLabError(
            f"The {form.name} header of {handle.name} cannot be read ({reason:.200}). "
            f"Write or copy the file again, or {_AS_RAW}, a dtype and an offset."
        ) from error
    check_agreement(handle.name, whole.layout, options, _AS_RAW)
    return whole


def _check_complete(handle: FileHandle, extent: StoredArray) -> None:
    layout = extent.layout
    if layout.count and extent.stop > handle.size:
        present = max(0, handle.size - extent.start) // layout.encoding.stride_bytes
        present -= present % layout.interleaved
        raise GpuLabError(
            f"{handle.name} is shorter than its header says: it has {present:,} of "
            f"{layout.count:,} items. Write or copy it again, or read what is there with "
            f"{spell(count=present)}."
        )
