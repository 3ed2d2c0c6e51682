"""An open file that many threads can read, each at a position of its own."""

import os
import stat
import threading
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.saving import MOST_BYTES_A_CALL


def user_path(path: str | os.PathLike) -> Path:
    """A path as typed, with `~` expanded."""
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise GpuLabError(f"{text!r} is not a file's name. Give the path of a file.")
    return Path(os.path.expanduser(text))


def identity_of(status: os.stat_result) -> tuple[int, int]:
    """The same for every name and link that a file has."""
    return status.st_dev, status.st_ino


class FileHandle:
    """A regular file, open for reading."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        try:
            # Before opening: to open a pipe would wait for a writer.
            _check_regular(self.name, path.stat().st_mode)
            self.stream = path.open("rb", buffering=0)
        except FileNotFoundError:
            raise GpuLabError(f"There is no file {path.absolute()}. Check the path.") from None
        except OSError as error:
            raise GpuLabError(
                f"{path} cannot be opened ({error.strerror}). Check the path and its permissions."
            ) from error
        status = os.fstat(self.stream.fileno())
        self.size, self.identity = status.st_size, identity_of(status)
        self._modified_ns, self._position = status.st_mtime_ns, threading.Lock()

    def has_changed(self) -> bool:
        """Whether the file has been written to since it was opened."""
        try:
            return os.fstat(self.stream.fileno()).st_mtime_ns != self._modified_ns
        except OSError:  # A network share says so of a file that has been replaced.
            return True

    def fill(self, buffer: memoryview, start: int) -> int:
        """Read from byte `start` until `buffer` is full or the file ends. Returns bytes read."""
        done = 0
        try:
            while done < len(buffer):
                moved = self._read_once(buffer[done : done + MOST_BYTES_A_CALL], start + done)
                if not moved:
                    break
                done += moved
        except OSError as error:
            raise GpuLabError(
                f"{self.name} cannot be read at byte {start + done:,} ({error.strerror}). "
                "Check the disk or the network share that holds it."
            ) from error
        return done

    def peek(self, start: int, nbytes: int) -> bytes:
        """Up to `nbytes` from byte `start`."""
        buffer = memoryview(bytearray(max(0, min(nbytes, self.size - start))))
        return bytes(buffer[: self.fill(buffer, start)])

    def _read_once(self, buffer: memoryview, start: int) -> int | None:
        if hasattr(os, "preadv"):
            return os.preadv(self.stream.fileno(), [buffer], start)
        with self._position:  # Windows: the threads share the file's one position.
            self.stream.seek(start)
            return self.stream.readinto(buffer)


def _check_regular(name: str, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise GpuLabError(f"{name} is a folder. Name one of the files in it.")
    if not stat.S_ISREG(mode):
        raise GpuLabError(
            f"{name} is a pipe, a socket or a device, and gpulab reads many parts of a source at "
            "once. Save the data to a file first."
        )
