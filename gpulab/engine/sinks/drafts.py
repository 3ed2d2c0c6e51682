"""Outputs that are made a part at a time, by a series of runs or by several processes."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.engine.sinks.base import Sink
from gpulab.engine.sinks.files import FileSink, explained, target_of
from gpulab.errors import GpuLabError
from gpulab.saving import AtomicFile

_MARK_BYTES = 4096


class Mark(NamedTuple):
    """How many bytes of a result a draft holds safely, and a checksum of the last of them."""

    nbytes: int
    crc: int


class DraftSink(FileSink):
    """An output file whose draft has a name, so that a later run or a worker can write to it.

    A draft that is there already is carried on if it holds `mark`. If not, `on_new` is called
    before a new one takes its place. The `mark` attribute then says which it was.
    """

    def __init__(
        self,
        path: Path,
        layout: Layout,
        durable: bool,
        name: Path,
        mark: Mark | None = None,
        on_new: Callable[[], None] = lambda: None,
    ) -> None:
        self.name, self.mark, self._on_new = name, mark, on_new
        super().__init__(path, layout, durable)

    def _open_draft(self) -> AtomicFile:
        draft = self._locked()
        try:
            if self.mark and self.mark == self._mark_at(self.mark.nbytes):
                self._missing_bytes -= self.mark.nbytes
                return draft
            self._on_new()
        except BaseException:
            draft.leave()
            raise
        # A new file, not the old one emptied: a worker of an earlier run may still write to that.
        self.mark = None
        draft.discard()
        return self._started(self._locked())

    def _locked(self) -> AtomicFile:
        try:
            return AtomicFile(target_of(self._path), self.name)
        except BlockingIOError:
            raise GpuLabError(
                f"Another run is writing {self._path} now. Wait for it to end, or stop it."
            ) from None

    def _mark_at(self, nbytes: int) -> Mark:
        length = min(nbytes, _MARK_BYTES)
        with self.name.open("rb") as draft:
            draft.seek(len(self._header) + nbytes - length)
            return Mark(nbytes, zlib.crc32(draft.read(length)))

    def count_written(self, nbytes: int) -> None:
        """A `GuestSink` has stored this many."""
        self._missing_bytes -= nbytes

    def secure(self, nbytes: int) -> Mark:
        """Wait until the first `nbytes` are on the disk. From then on a failure keeps the draft."""
        with explained(self._path):
            self._draft.flush()
            self.mark = self._mark_at(nbytes)
        return self.mark

    def discard(self, cause: BaseException) -> None:
        if self.mark:
            self._draft.leave()
        else:
            self._draft.discard()


class GuestSink(FileSink):
    """A worker's way into the draft of a `DraftSink`. What it commits is on the disk."""

    def __init__(self, path: Path, name: Path, layout: Layout) -> None:
        self._name, self._total_bytes = name, layout.stored_bytes
        super().__init__(path, layout, durable=True)

    def _open_draft(self) -> AtomicFile:
        try:
            return AtomicFile(target_of(self._path), self._name, guest=True)
        except FileNotFoundError:
            raise GpuLabError(
                f"A worker cannot see the draft of {self._path}. Write to a file system that the "
                "caller and every worker share, under the same path."
            ) from None

    @property
    def written_bytes(self) -> int:
        return self._total_bytes - self._missing_bytes

    def commit(self) -> None:
        with explained(self._path):
            self._draft.flush()
        self._draft.leave()

    def discard(self, cause: BaseException) -> None:
        self._draft.leave()


class BufferSink(Sink):
    """Stored bytes `start` to `stop` of an output array, for a worker to send back."""

    value: np.ndarray

    def __init__(self, layout: Layout, start: int, stop: int) -> None:
        self.stored_dtype, self._start = layout.encoding.stored, start
        self.value = np.empty(stop - start, np.uint8)

    def write_from(self, buffer: np.ndarray, start: int) -> None:
        first = start - self._start
        self.value[first : first + buffer.size] = buffer

    def commit(self) -> None:
        """The bytes are in `value`."""

    def discard(self, cause: BaseException) -> None:
        """Nobody has seen them."""
