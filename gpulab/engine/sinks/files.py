"""Files as outputs: raw or .npy, and whole or not at all."""

import errno
import io
import os
import shutil
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.engine.sinks.base import Sink
from gpulab.engine.sources import Source
from gpulab.engine.sources.handle import user_path
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError
from gpulab.saving import AtomicFile, sweep
from gpulab.units import format_size

_OTHER_FORMATS = {".wav", ".wave", ".fits", ".fit", ".fts", ".npz", ".csv", ".txt", ".json"}
_OTHER_FORMATS |= {".h5", ".hdf5", ".nc", ".mat", ".tif", ".tiff", ".gz", ".zip", ".zarr", ".nc4"}
_OTHER_FORMATS |= {".flac", ".aif", ".aiff", ".au", ".w64", ".caf", ".mp3", ".ogg", ".sigmf"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FileSink(Sink):
    """An output file. Until its last byte is written, an earlier one of its name stays as it is."""

    value: Path

    def __init__(self, path: Path, layout: Layout, durable: bool) -> None:
        self.value, self.stored_dtype = path, layout.encoding.stored
        self._path, self._header, self._durable = path, _header(path, layout), durable
        self._missing_bytes, self._counting = layout.stored_bytes, threading.Lock()
        with explained(path):
            self._will_flush = durable or path.exists()
            self._draft = self._open_draft()

    def _open_draft(self) -> AtomicFile:
        return self._started(AtomicFile(target_of(self._path)))

    def _started(self, draft: AtomicFile) -> AtomicFile:
        """A new draft, given its space and its header."""
        try:
            draft.reserve(len(self._header) + self._missing_bytes)
            draft.write(memoryview(self._header), 0)
        except BaseException:
            draft.discard()
            raise
        return draft

    def write_from(self, buffer: np.ndarray, start: int) -> None:
        with explained(self._path):
            self._draft.write(buffer.data, len(self._header) + start)
        if self._will_flush:
            self._draft.start_flush(len(self._header) + start, buffer.size)
        with self._counting:
            self._missing_bytes -= buffer.size

    def commit(self) -> None:
        if self._missing_bytes > 0:  # Reserved space reads as zeros, and would pass for results.
            raise GpuLabError(
                f"{self._path} was not written: the run ended {self._missing_bytes:,} bytes "
                "short. This is a bug in gpulab; please report it."
            )
        with explained(self._path):
            self._draft.publish(durable=self._durable)

    def discard(self, cause: BaseException) -> None:
        self._draft.discard()


def prepare_file(
    out: str | os.PathLike, layout: Layout, sources: Sequence[Source], held_bytes: int = 0
) -> Path:
    """Check an output that is about to be opened. An earlier run's draft holds `held_bytes`."""
    path = user_path(out)
    sweep(target_of(path).parent)  # First, since what it frees may be what makes the output fit.
    check_file(out, layout, sources, held_bytes)
    if path.suffix.lower() in _OTHER_FORMATS:
        warn(
            f"{path} will hold bare {layout.encoding.stored.name} items, whatever its name "
            "suggests. End the name in .npy to keep the type and shape, or in .bin."
        )
    return path


def check_file(
    out: str | os.PathLike, layout: Layout, sources: Sequence[Source], held_bytes: int = 0
) -> None:
    path = user_path(out)
    with explained(path):
        if os.fsdecode(out).endswith(("/", os.sep)) or path.is_dir():
            raise GpuLabError(f"The output {path} is a folder. Name a file in it.")
        for source in sources:
            source.check_not_replaced_by(path)
        _check_replaceable(path)
        _check_folder(path, len(_header(path, layout)) + layout.stored_bytes - held_bytes)


def target_of(path: Path) -> Path:
    """A symbolic link stays, and the file that it points to is replaced."""
    return Path(os.path.realpath(path))


def _check_replaceable(path: Path) -> None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return
    if not stat.S_ISREG(status.st_mode):
        raise GpuLabError(
            f"The output {path} is a device, a pipe or a socket, where a result cannot appear "
            "whole or not at all. Name a file."
        )
    if not os.access(path, os.W_OK):
        raise GpuLabError(f"The output {path} is read-only. Choose another name, or remove it.")


def _check_folder(path: Path, nbytes: int) -> None:
    folder = target_of(path).parent
    if not folder.is_dir():
        raise GpuLabError(f"There is no folder {folder} for the output. Make it first.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise GpuLabError(f"You may not write in the folder {folder}. Choose another.")
    disk = shutil.disk_usage(folder)
    if disk.total and nbytes > disk.free:  # Some network file systems report no size at all.
        kept = " The file it replaces is kept until the new one is whole." * path.exists()
        raise GpuLabError(
            f"The output {path} takes {format_size(nbytes)}, and its disk has only "
            f"{format_size(disk.free)} free.{kept} Free some space, or write to another disk."
        )


def _header(path: Path, layout: Layout) -> bytes:
    if path.suffix.lower() != ".npy":
        return b""
    fields = {"descr": layout.encoding.stored.str, "fortran_order": layout.order == "F"}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), fields | {"shape": layout.shape})
    return header.getvalue()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in _NO_ROOM
        cure = "Free some space, or write to another disk" if full else "Check the path and disk"
        raise GpuLabError(
            f"{path} cannot be written ({error.strerror}), and is left as it was. {cure}."
        ) from error
