"""Reads bytes, a block at a time, from anything that has a shape, a dtype and slicing."""

import contextlib
import math
import threading
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.units import KiB, MiB

MOST_BAND_BYTES = 256 * MiB
"""A band is the rows that one layer of an array's own chunks covers. Two are kept in memory."""

_SMALL_ROW_BYTES = 64 * KiB

Index = slice | tuple[slice, ...]


class Sliceable(Protocol):
    """An array that is fetched in slices, such as h5py's or Zarr's."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, index: Index, /) -> object: ...


class BlockReader:
    """The items of a sliceable array as bytes in C order. Any number of threads may read.

    They take turns, unless the array has a true `thread_safe` attribute.
    """

    def __init__(self, array: Sliceable, name: str, *, keep_bands: bool = True) -> None:
        self._array, self._name = array, name
        self._shape, self._dtype = tuple(map(int, array.shape)), np.dtype(array.dtype)
        shared = getattr(array, "thread_safe", False) is True
        self._lock = threading.Lock()
        self._turn = contextlib.nullcontext() if shared else self._lock
        self.band_rows = _rows_in_a_chunk(array) if keep_bands else 0
        self.band_bytes = self.band_rows * self._bytes_below(0)
        self._bands: dict[int, np.ndarray] = {}

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        """Fill all of `buffer` (uint8) from byte `start`."""
        done = 0
        for first, block in self._blocks(start, start + buffer.size) if buffer.size else ():
            part = block[start + done - first :][: buffer.size - done]
            buffer[done : done + part.size] = part
            done += part.size

    def close(self) -> None:
        """Drop the bands that were kept."""
        self._bands.clear()

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[int, np.ndarray]]:
        """Flat blocks that cover these bytes, each with the number of its first byte."""
        # A library unpacks a whole chunk to give any part of it, so large ones are kept.
        if 2 * (stop - start) < self.band_bytes <= MOST_BAND_BYTES:
            for band in range(start // self.band_bytes, (stop - 1) // self.band_bytes + 1):
                with self._lock:
                    block = self._band(band)
                yield band * self.band_bytes, block
            return
        for first, index in self._slices(start, stop):
            with self._turn:
                block = self._fetch(index)
            yield first, block

    def _slices(self, start: int, stop: int) -> Iterator[tuple[int, tuple[slice, ...]]]:
        """Runs along the outermost axis whose steps are small beside the bytes that are wanted."""
        if not self._shape:
            yield 0, ()
            return
        small = max((stop - start) // 4, _SMALL_ROW_BYTES)
        axis = next(a for a in range(len(self._shape)) if self._bytes_below(a) <= small)
        step_bytes = self._bytes_below(axis)
        step, end = start // step_bytes, -(-stop // step_bytes)
        while step < end:
            *outer, first = map(int, np.unravel_index(step, self._shape[: axis + 1]))
            steps = min(end - step, self._shape[axis] - first)
            yield (
                step * step_bytes,
                (*(slice(i, i + 1) for i in outer), slice(first, first + steps)),
            )
            step += steps

    def _bytes_below(self, axis: int) -> int:
        return math.prod(self._shape[axis + 1 :]) * self._dtype.itemsize

    def _band(self, band: int) -> np.ndarray:
        if band not in self._bands:
            if len(self._bands) == 2:
                del self._bands[next(iter(self._bands))]
            first = band * self.band_rows
            rows = slice(first, min(first + self.band_rows, self._shape[0]))
            self._bands[band] = self._fetch((rows,))
        return self._bands[band]

    def _fetch(self, index: tuple[slice, ...]) -> np.ndarray:
        place = f"[{', '.join(f'{part.start}:{part.stop}' for part in index)}]"
        try:
            block = np.asanyarray(self._array[index[0] if len(index) == 1 else index])
        except (GpuLabError, MemoryError):
            raise
        except Exception as error:  # Each library has errors of its own.
            raise GpuLabError(
                f"{self._name} cannot be read at {place} ({type(error).__name__}: {error!s:.200}). "
                "Check that it is still open, and that its file is whole."
            ) from error
        if np.ma.is_masked(block):
            raise GpuLabError(
                f"{self._name} has masked items at {place}, and the GPU would see the values "
                "under the mask. Turn masking off, or fill them first."
            )
        shape = (*(part.stop - part.start for part in index), *self._shape[len(index) :])
        if block.shape != shape or not np.can_cast(block.dtype, self._dtype, "equiv"):
            raise GpuLabError(
                f"{self._name} gave {block.dtype} of shape {block.shape} for {place}, where its "
                f"shape and dtype promise {self._dtype} of shape {shape}. Give an array that "
                "slices as NumPy's do, and that nothing is resizing."
            )
        return np.ascontiguousarray(block, self._dtype).reshape(-1).view(np.uint8)


def _rows_in_a_chunk(array: Sliceable) -> int:
    """h5py and Zarr state the shape of a chunk. Dask lists every chunk's length on each axis."""
    chunks = getattr(array, "chunks", None)
    rows = chunks[0] if isinstance(chunks, tuple) and chunks and array.shape else 0
    rows = max(rows, default=0) if isinstance(rows, tuple) else rows
    return min(int(rows), array.shape[0]) if rows else 0
