"""Batches of blocks, and the active masks that say which of their lanes are running.

A batch is a table with a row for each block and a column for each thread. A number in a kernel is
a NumPy scalar while every lane agrees on it. Otherwise it is a 2D array that broadcasts to the
table: `threadIdx.x` is one row, and `blockIdx.x` one column.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TypeGuard

import numpy as np

from gpulab.errors import Culprit
from gpulab.lines import SourceLine
from gpulab.simt.runtime.limits import WARP_THREADS, Dim3

Numbers = np.ndarray | np.number | np.bool_
"""One number for each lane: a NumPy scalar or array."""
Cells = np.ndarray | int
"""A place in a segment for each lane, or one for all."""


def varies(value: object) -> TypeGuard[np.ndarray]:
    return type(value) is np.ndarray


def as_slice(cells: np.ndarray) -> slice | None:
    """A vector of cells as a slice, which NumPy writes far faster, if they follow one another."""
    first, last = int(cells[0]), int(cells[-1])
    if last - first == len(cells) - 1 and (cells[1:] > cells[:-1]).all():
        return slice(first, last + 1)
    return None


class BlockBatch:
    """Blocks that run together. Each stands for `weights` blocks of the grid in the counts."""

    def __init__(self, grid: Dim3, block: Dim3, blocks: np.ndarray, weights: np.ndarray) -> None:
        self.grid, self.block, self.blocks, self.weights = grid, block, blocks, weights
        self.threads = math.prod(block)
        self.shape = len(blocks), self.threads
        self.size = len(blocks) * self.threads
        self.block_warps = -(-self.threads // WARP_THREADS)
        self.rows = np.arange(len(blocks))[:, None]
        self.columns = np.arange(self.threads)[None, :]

    @cached_property
    def thread_index(self) -> tuple[Numbers, ...]:
        return _coordinates(self.columns, self.block)

    @cached_property
    def block_index(self) -> tuple[Numbers, ...]:
        return _coordinates(self.blocks[:, None], self.grid)

    @cached_property
    def grid_index(self) -> tuple[Numbers, ...]:
        """`blockIdx * blockDim + threadIdx`."""
        axes = zip(self.block_index, self.block, self.thread_index, strict=True)
        return tuple(block * np.int64(size) + thread for block, size, thread in axes)

    @cached_property
    def every_lane(self) -> np.ndarray:
        return np.arange(self.size)

    @cached_property
    def warp_weights(self) -> np.ndarray:
        return np.repeat(self.weights, self.block_warps)

    def name(self, lane: int) -> str:
        """`thread (3, 1) of block 7`."""
        row, column = divmod(int(lane), self.threads)
        block = index_label(self.blocks[row], self.grid)
        return f"thread {index_label(column, self.block)} of block {block}"

    def culprit(self, lane: int, line: SourceLine) -> Culprit:
        row, column = divmod(int(lane), self.threads)
        return Culprit(int(self.blocks[row]), column, line)


def _coordinates(numbers: np.ndarray, sizes: Dim3) -> tuple[Numbers, ...]:
    z, y, x = (axis.astype(np.int32) for axis in np.unravel_index(numbers.ravel(), sizes[::-1]))
    return tuple(
        axis.reshape(numbers.shape) if size > 1 and axis.size > 1 else axis[0]
        for axis, size in zip((x, y, z), sizes, strict=True)
    )


def index_label(number: int, sizes: Dim3) -> str:
    """A thread or block, counted along x first, as its index: `7` or `(3, 1)`."""
    z, y, x = (int(axis) for axis in np.unravel_index(number, sizes[::-1]))
    return str((x, y, z) if sizes[2] > 1 else (x, y) if sizes[1] > 1 else x)


class ActiveMask:
    """The lanes that are on one path through the code. There is always at least one."""

    def __init__(self, batch: BlockBatch, mask: np.ndarray | None = None) -> None:
        self.batch = batch
        self.mask = mask
        """None if all of the batch is here."""

    def split(self, test: Numbers) -> tuple["ActiveMask | None", "ActiveMask | None"]:
        """The lanes where `test` holds, and those where it does not."""
        if not varies(test):
            return (self, None) if test else (None, self)
        yes = test if self.mask is None else test & self.mask
        if not yes.any():
            return None, self
        no = ~test if self.mask is None else yes ^ self.mask
        if not no.any():
            return self, None
        return ActiveMask(self.batch, yes), ActiveMask(self.batch, no)

    def one_by_one(self, direction: int) -> Iterator["ActiveMask"]:
        batch = self.batch
        for number in self.numbers[::direction]:
            yield ActiveMask(batch, (batch.every_lane == number).reshape(batch.shape))

    def __or__(self, other: "ActiveMask") -> "ActiveMask":
        mask = self.active | other.active
        return ActiveMask(self.batch, None if mask.all() else mask)

    @property
    def active(self) -> np.ndarray:
        return np.ones((1, 1), bool) if self.mask is None else self.mask

    @cached_property
    def table(self) -> np.ndarray:
        """The mask, with a cell for every lane."""
        active, shape = self.active, self.batch.shape
        return active if active.shape == shape else np.broadcast_to(active, shape)

    @cached_property
    def blocks(self) -> np.ndarray:
        """Whether each block has a lane here."""
        return np.broadcast_to(self.active.any(axis=1), self.batch.shape[:1])

    @cached_property
    def count(self) -> int:
        if self.mask is None:
            return self.batch.size
        return int(np.count_nonzero(self.mask)) * (self.batch.size // self.mask.size)

    @cached_property
    def alone(self) -> bool:
        return self.count == 1

    @cached_property
    def _selector(self) -> np.ndarray:
        """NumPy copies whole runs for a mask of flags, which is faster if there are few gaps."""
        return self.table.reshape(-1) if self.count > 0.8 * self.batch.size else self.numbers

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each lane's place in the table, in order."""
        if self.mask is None:
            return self.batch.every_lane
        if self.mask.shape == self.batch.columns.shape:
            return (self.batch.rows * self.batch.threads + np.flatnonzero(self.mask)).reshape(-1)
        return np.flatnonzero(self.table)

    @cached_property
    def short_numbers(self) -> np.ndarray:
        return self.numbers.astype(np.uint32)

    @cached_property
    def rows(self) -> np.ndarray:
        return self.numbers // self.batch.threads

    @cached_property
    def columns(self) -> np.ndarray:
        return self.numbers - self.rows * self.batch.threads

    @cached_property
    def slots(self) -> np.ndarray:
        """Each lane's place once every block is padded to whole warps."""
        return self.rows * (self.batch.block_warps * WARP_THREADS) + self.columns

    @cached_property
    def warps(self) -> float:
        """How many of the grid's warps these lanes stand for."""
        if self.mask is None:
            return float(self.batch.warp_weights.sum())
        starts = np.arange(0, self.batch.threads, WARP_THREADS)
        present = np.logical_or.reduceat(self.table, starts, axis=1)
        return float((present.sum(axis=1) * self.batch.weights).sum())

    @cached_property
    def threads(self) -> float:
        """How many of the grid's threads these lanes stand for."""
        per_block = self.batch.threads if self.mask is None else self.table.sum(axis=1)
        return float((per_block * self.batch.weights).sum())

    @cached_property
    def per_warp(self) -> np.ndarray:
        """How many of these lanes each warp of the batch holds."""
        return np.bincount(self.slots // WARP_THREADS, minlength=len(self.batch.warp_weights))

    def compress(self, value: Numbers) -> Numbers:
        """`value` without the lanes that are elsewhere, whose contents mean nothing."""
        if self.mask is None or not varies(value):
            return value
        if value.shape == self.batch.shape:
            return value.reshape(-1)[self._selector]
        if value.shape[1] > 1:
            return value.take(self.columns, mode="wrap")
        return value.take(self.rows, mode="wrap") if len(value) > 1 else value[0, 0]

    def narrow(self, value: Numbers) -> Numbers:
        """`value`, as a scalar if there is just one lane. Scalars are many times faster."""
        return self.per_lane(self.compress(value))[0] if varies(value) and self.alone else value

    def expand(self, compressed: Numbers) -> Numbers:
        """The inverse of `compress`."""
        if not varies(compressed) or compressed.ndim == 2:
            return compressed
        if len(compressed) == 1:
            return compressed[0]
        if self.mask is None:
            return compressed.reshape(self.batch.shape)
        value = np.zeros(self.batch.size, compressed.dtype)
        value[self._selector] = compressed
        return value.reshape(self.batch.shape)

    def per_lane(self, compressed: Numbers | Cells) -> np.ndarray:
        """A compressed value as a vector, with an entry for each lane."""
        if not varies(compressed):
            return np.full(self.count, compressed)
        if compressed.size != self.count:
            compressed = np.broadcast_to(compressed, self.batch.shape)
        return compressed.reshape(-1)

    def by_warp(self, entries: np.ndarray, absent: int) -> np.ndarray:
        """A vector from `per_lane` as a row of 32 for every warp of the batch."""
        size = self.batch.shape[0] * self.batch.block_warps * WARP_THREADS
        if len(entries) != size:
            padded = np.full(size, absent, entries.dtype)
            padded[self.slots] = entries
            entries = padded
        return entries.reshape(-1, WARP_THREADS)

    def name(self, entry: int = 0) -> str:
        """The name of the thread at one entry of a vector from `per_lane`."""
        return self.batch.name(self.numbers[entry])

    def culprit(self, entry: int, line: SourceLine) -> Culprit:
        return self.batch.culprit(self.numbers[entry], line)
