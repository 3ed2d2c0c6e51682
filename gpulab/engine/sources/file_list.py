"""A list of files as one stream. A file is open only while it is being read."""

import bisect
import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.engine.sources import raw
from gpulab.engine.sources.base import FileExtent, Source
from gpulab.engine.sources.blocks import BlockReader
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.joining import JoinedFiles, Part, join_files
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray, select
from gpulab.errors import GpuLabError

MOST_OPEN_FILES = 40
"""For one call of `open_extents`. A process may have as few as 256 descriptors in all."""


class FileListSource(Source):
    """Files joined along their first axis."""

    def __init__(self, name: str, joined: JoinedFiles, layout: Layout) -> None:
        self.name, self.layout, self._parts = name, layout, joined.parts
        self.stamps = [*(part.stamp for part in self._parts), *joined.companions]
        self.boundaries = [0, *itertools.accumulate(part.nbytes for part in self._parts)]
        """The stored byte at which each file starts, and then the end of the last."""
        self._changed = False
        self.preadable = hasattr(os, "preadv") and not any(p.open_decoder for p in self._parts)

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        done = 0
        for part, first, nbytes in self._pieces(start, start + buffer.size):
            piece, done = buffer[done : done + nbytes], done + nbytes
            with self._reopen(part) as handle:
                if part.open_decoder:
                    with part.open_decoder() as array:
                        reader = BlockReader(array, handle.name, keep_bands=False)
                        reader.read_into(piece, first)
                elif handle.fill(piece.data, part.start + first) < nbytes:
                    raise self.shrunk_error(handle.name)

    @contextmanager
    def open_extents(self, start: int, stop: int) -> Iterator[list[FileExtent]]:
        pieces = list(self._pieces(start, stop))
        with ExitStack() as stack:
            if len(pieces) > MOST_OPEN_FILES:
                yield [stack.enter_context(self._gathered(start, stop))]
                return
            extents = []
            for part, first, nbytes in pieces:
                handle = stack.enter_context(self._reopen(part))
                extents.append(FileExtent(handle.fd, part.start + first, nbytes))
            yield extents

    def has_changed(self) -> bool:
        return self._changed

    def version(self) -> object:
        starts = [part.start for part in self._parts]
        return [starts, *((stamp.size, stamp.modified_ns) for stamp in self.stamps)]

    def close(self) -> None:
        """No file is open between reads."""

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[Part, int, int]]:
        """Each part that has some of these bytes, with the first of its own and how many."""
        while start < stop:
            index = bisect.bisect_right(self.boundaries, start) - 1
            nbytes = min(stop, self.boundaries[index + 1]) - start
            yield self._parts[index], start - self.boundaries[index], nbytes
            start += nbytes

    @contextmanager
    def _gathered(self, start: int, stop: int) -> Iterator[FileExtent]:
        """The bytes of many small files, copied into one temporary file."""
        self.read_into(buffer := np.empty(stop - start, np.uint8), start)
        with ExitStack() as stack:
            try:
                gathered = stack.enter_context(tempfile.TemporaryFile())
                gathered.write(buffer.data)
                gathered.flush()
            except OSError as error:
                raise GpuLabError(
                    f"Small files cannot be gathered in a temporary file ({error.strerror}). Set "
                    "TMPDIR to a folder with room, or lower the chunk size."
                ) from error
            del buffer
            yield FileExtent(gathered.fileno(), 0, stop - start)

    @contextmanager
    def _reopen(self, part: Part) -> Iterator[FileHandle]:
        with FileHandle(part.stamp.name) as handle:
            if handle.stamp.identity != part.stamp.identity:
                raise GpuLabError(
                    f"{handle.name} was replaced while its list was being read. Wait until the "
                    "program that is writing it has finished, then run again."
                )
            if handle.size < part.stamp.size:
                raise self.shrunk_error(handle.name)
            yield handle
            # Asked now, while other reads are under way, and not of every file at the end.
            if handle.stamp != part.stamp or handle.has_changed():
                self._changed = True


def open_file_list(names: Sequence[str], options: SourceOptions) -> Source:
    """Open two or more files as one stream."""
    if options.read_method != "pread":
        raise GpuLabError(f"A list of files cannot be mapped. Use {spell(read_method='pread')}.")
    label = f"{names[0]} with {len(names) - 1:,} more"
    # Each is opened again later, when the working folder may be another.
    folder = os.path.join(os.getcwd(), "")
    names = [name if os.path.isabs(name) else folder + name for name in names]
    joined = join_files(label, names, options)
    source = FileListSource(
        label, joined, select(label, StoredArray(joined.layout), options).layout
    )
    source.reference = names
    source.swap_cure = raw.swap_cure(joined.layout.encoding) if joined.is_raw else None
    return source
