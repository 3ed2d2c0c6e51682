"""NumPy arrays as sources, in memory or mapped. None is ever copied whole."""

import mmap
from typing import Literal

import numpy as np
from numpy.lib.array_utils import byte_bounds

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.base import Source
from gpulab.engine.sources.dtypes import check_items
from gpulab.engine.sources.handle import FileStamp
from gpulab.engine.sources.mapped import copy_mapped
from gpulab.engine.sources.options import SourceOptions
from gpulab.engine.sources.selection import StoredArray, select_from_array
from gpulab.engine.sources.strided import flat_bytes, pair_up
from gpulab.errors import GpuLabError
from gpulab.units import MiB


class ArraySource(Source):
    """An array in memory."""

    def __init__(self, array: np.ndarray, extent: StoredArray) -> None:
        self.name, self.layout, self.array = "The array", extent.layout, array
        self.reference = array
        self._items = array.T if _order_of(array) == "F" else array
        self._start = extent.start
        if (flat := flat_bytes(self._items)) is not None:
            self.stored = flat[extent.start : extent.stop]

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        if self.stored is not None:
            buffer[:] = self.stored[start : start + buffer.size]
            return
        for block, part in pair_up(self._items, buffer, self._start + start):
            part[...] = block

    def close(self) -> None:
        """The array stays the caller's."""


class MemmapSource(ArraySource):
    """Any view of an `np.memmap`. Read through the map, which may hold unsaved edits."""

    def __init__(self, array: np.ndarray, extent: StoredArray, root: np.memmap) -> None:
        super().__init__(array, extent)
        self.name, self.stamps = str(root.filename or "The mapped file"), _stamps(root)
        self._flat, self.stored = self.stored, None
        self._root, self._root_bytes = root, np.asarray(root).ravel("K").view(np.uint8)

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        if self._flat is not None:
            self._copy(np.asarray(buffer), self._flat[start : start + buffer.size])
            return
        for block, part in pair_up(self._items, buffer, self._start + start):
            self._gather(part, block)

    def version(self) -> object:
        if self._root.mode != "r" or not self.stamps:  # Edits need not have reached the file.
            return None
        first = self._root.offset + self._items.ctypes.data - self._root.ctypes.data
        return [self.stamps[0].size, self.stamps[0].modified_ns, first, self._items.strides]

    def _gather(self, part: np.ndarray, block: np.ndarray) -> None:
        """Only a flat copy survives a shrinking file, so copy the span and pick items from that."""
        low, high = byte_bounds(block)
        if high - low > max(min(4 * MiB, 1024 * block.nbytes), 64 * 1024):
            axis = int(np.argmax(np.abs(block.strides) * (np.array(block.shape) > 1)))
            halves = (np.array_split(whole, 2, axis) for whole in (part, block))
            for half_part, half_block in zip(*halves, strict=True):
                self._gather(half_part, half_block)
            return
        span, first = np.empty(high - low, np.uint8), low - self._root_bytes.ctypes.data
        self._copy(span, self._root_bytes[first : first + span.size])
        part[...] = np.ndarray(
            block.shape, block.dtype, span, block.ctypes.data - low, block.strides
        )

    def _copy(self, buffer: np.ndarray, view: np.ndarray) -> None:
        file_stop = self._root.offset + view.ctypes.data + view.size - self._root.ctypes.data
        mapping = self._root.base
        assert isinstance(mapping, mmap.mmap)
        if view.size and not copy_mapped(buffer, view, mapping, file_stop):
            raise self.shrunk_error()


def open_array(array: np.ndarray, options: SourceOptions) -> Source:
    """Take an array as it is: it describes itself."""
    check_items(array.dtype, "The array")
    if isinstance(array, np.ma.MaskedArray):
        raise GpuLabError(
            "The array is masked, and the GPU would see the values under the mask. Give "
            "`array.filled(np.nan)`, or `array.compressed()` for the unmasked items alone."
        )
    layout = Layout(Encoding(array.dtype), array.shape, _order_of(array))
    extent = select_from_array("The array", layout, options)
    if (root := root_memmap(array)) is None:
        return ArraySource(array, extent)
    source = MemmapSource(array, extent, root)
    source.swap_cure = f'If so, map it with dtype="{array.dtype.newbyteorder().str}".'
    return source


def mapped_identity(array: np.ndarray) -> tuple[int, int] | None:
    """The device and inode of the file that an array is mapped from, if it has one."""
    return next((stamp.identity for stamp in _stamps(root_memmap(array))), None)


def _stamps(root: np.memmap | None) -> list[FileStamp]:
    try:
        return [FileStamp.of(str(root.filename))] if root is not None and root.filename else []
    except OSError:  # A map outlives its file's name.
        return []


def root_memmap(view: object) -> np.memmap | None:
    """The memmap that owns the mapping. A slice's own `offset` is its parent's, so of no use."""
    while view is not None:
        base = getattr(view, "base", None)
        if isinstance(view, np.memmap) and isinstance(base, mmap.mmap):
            return view
        view = base
    return None


def _order_of(array: np.ndarray) -> Literal["C", "F"]:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
