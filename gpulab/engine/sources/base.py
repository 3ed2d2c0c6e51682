"""What the engine may ask of a source."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import NamedTuple, Self

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.errors import GpuLabError


class Extent(NamedTuple):
    """Stored bytes that lie side by side in one open file."""

    fd: int
    offset: int
    nbytes: int


class Source(ABC):
    """The stored bytes of one array, numbered from 0 to `layout.stored_bytes`."""

    name: str
    layout: Layout
    preadable: bool = False
    """Whether `open_extents` works, so that `pread` can fetch the bytes with no Python."""
    file: tuple[int, int] | None = None
    """The descriptor and the offset of stored byte 0, where `pread` is the way to read."""
    stored: np.ndarray | None = None
    """All the stored bytes as one flat view, where they lie side by side in memory."""
    array: np.ndarray | None = None
    """The caller's array, which no output may overlap."""
    identity: tuple[int, int] | None = None
    """The device and inode of the file behind it, which no output may be."""
    swap_cure: str | None = None
    """What to do if the byte order is wrong. None where a header or an array vouches for it."""

    @abstractmethod
    def read_into(self, buffer: np.ndarray, start: int) -> None:
        """Fill all of `buffer` (uint8) from stored byte `start`.

        Blocks, with the GIL released. Any number of threads may call it at once.
        """

    def open_extents(self, start: int, stop: int) -> AbstractContextManager[list[Extent]]:
        """Where stored bytes `start` to `stop` lie, in order. No extent is empty.

        The descriptors stay valid until the block ends. Any number of blocks may be open at once,
        from any threads. Only for a source that is `preadable`.
        """
        raise NotImplementedError(f"{self.name} cannot be read with pread.")

    @abstractmethod
    def close(self) -> None:
        """Let go of the file. No read may be under way."""

    def has_changed(self) -> bool:
        """Whether it is known to have been written to since it was opened."""
        return False

    def shrunk_error(self) -> GpuLabError:
        """What to raise when bytes that were there at the start are gone."""
        return GpuLabError(
            f"{self.name} shrank while it was being read. Wait until the program that is "
            "writing it has finished, then run again."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
