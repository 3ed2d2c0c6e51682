"""An array of any strides, addressed as if its items lay side by side in C order."""

from collections.abc import Iterator

import numpy as np


def flat_bytes(array: np.ndarray) -> np.ndarray | None:
    """The array's bytes as one flat view of the same class, if they do lie side by side."""
    if not array.flags.c_contiguous:
        return None
    return (np.asarray(array) if isinstance(array, np.matrix) else array).reshape(-1).view(np.uint8)


def pair_up(
    array: np.ndarray, buffer: np.ndarray, start: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of `array` from byte `start`, each with the like-shaped part of `buffer` (uint8)."""
    array, buffer = np.atleast_1d(np.asarray(array)), np.asarray(buffer)
    if start % array.itemsize or buffer.size % array.itemsize:
        array = array[..., np.newaxis].view(np.uint8)
    items, first, done = buffer.view(array.dtype), start // array.itemsize, 0
    for block in _blocks(array, first, first + items.size):
        yield block, items[done : done + block.size].reshape(block.shape)
        done += block.size


def _blocks(array: np.ndarray, start: int, stop: int) -> Iterator[np.ndarray]:
    """Items `start` to `stop` as few views: the end of a row, whole rows, the start of a row."""
    row_items = array.size // max(1, len(array))
    while start < stop:
        row, column = divmod(start, row_items)
        if column == 0 and (rows := (stop - start) // row_items):
            yield array[row : row + rows]
            start += rows * row_items
        else:
            taken = min(row_items - column, stop - start)
            yield from _blocks(array[row], column, column + taken)
            start += taken
