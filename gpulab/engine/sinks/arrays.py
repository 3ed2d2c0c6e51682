"""Arrays as outputs: the caller's own, or a new one."""

import os
import shutil
import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from gpulab.engine.layout import Layout
from gpulab.engine.sinks.base import Sink
from gpulab.engine.sources import Source
from gpulab.engine.sources.arrays import mapped_identity, root_memmap
from gpulab.engine.sources.options import spell
from gpulab.engine.sources.strided import flat_bytes, pair_up
from gpulab.errors import GpuLabError, OutOfMemoryError
from gpulab.ram import available_ram
from gpulab.unbacked import HostArray
from gpulab.units import MiB, format_size

# The exact answer for two strided views can take exponential time. NumPy's stubs allow no limit.
_OVERLAP_WORK: Any = 10**6


class ArraySink(Sink):
    """An output array. It is filled in place, so a failed run leaves it part old and part new."""

    def __init__(self, array: np.ndarray, layout: Layout, *, lent: bool, durable: bool) -> None:
        self.value, self.stored_dtype = array, array.dtype
        self._items = array.T if layout.order == "F" else array
        self.stored = flat_bytes(self._items)
        self._lent, self._durable = lent, durable

    def write_from(self, buffer: np.ndarray, start: int) -> None:
        if self.stored is not None:
            self.stored[start : start + buffer.size] = buffer
            return
        for block, part in pair_up(self._items, buffer, start):
            block[...] = part

    def commit(self) -> None:
        if self._durable and (root := root_memmap(self.value)) is not None:
            root.flush()

    def discard(self, cause: BaseException) -> None:
        if self._lent:
            cause.add_note("The output array may now hold a mix of results and its old values.")


def open_array(out: object, layout: Layout, durable: bool, sources: Sequence[Source]) -> Sink:
    check_array(out, layout, sources)
    if isinstance(out, HostArray):
        return ArraySink(cast(np.ndarray, out), layout, lent=True, durable=durable)
    try:
        array = np.empty(layout.shape, layout.encoding.stored, layout.order)
    except MemoryError:
        raise _too_large(layout, "this process may not take that much memory") from None
    return ArraySink(array, layout, lent=False, durable=False)


def check_array(out: object, layout: Layout, sources: Sequence[Source]) -> None:
    if isinstance(out, HostArray):
        array = cast(np.ndarray, out)
        _check_form(array, layout)
        _check_apart(array, sources)
        _check_room_behind(array)
    elif out is not None:
        raise GpuLabError(
            f"The output is of type {type(out).__name__}. Give a file's path or a NumPy array, "
            "or leave it out to get a new array."
        )
    elif layout.stored_bytes > 16 * MiB:  # To ask takes longer than a small run does.
        free = available_ram()
        if layout.stored_bytes > free:
            raise _too_large(layout, f"only {format_size(free)} of RAM is free")


def _too_large(layout: Layout, reason: str) -> GpuLabError:
    return OutOfMemoryError(
        f"The result takes {format_size(layout.stored_bytes)}, and {reason}. "
        f"Send it to a file, as with {spell(out='result.npy')}."
    )


def _check_form(out: np.ndarray, layout: Layout) -> None:
    stored = layout.encoding.stored
    cure = f"Give one such as `np.empty({layout.shape}, '{stored.name}')`."
    if out.dtype != stored:
        raise GpuLabError(f"The result is {stored.name}, but the output is {out.dtype}. {cure}")
    # Another shape will do where it is plain which item goes where.
    same_rows = layout.order == "C" and (out.ndim < 2 or out.shape[-1:] == layout.shape[-1:])
    same_order = out.shape == layout.shape or same_rows or not layout.has_rows
    if out.size != layout.count or not same_order:
        raise GpuLabError(
            f"The result has shape {layout.shape}, but the output has {out.shape}. {cure}"
        )
    if isinstance(out, np.ma.MaskedArray):
        raise GpuLabError(f"The output array is masked, which would hide results. {cure}")
    repeats = any(step == 0 and n > 1 for step, n in zip(out.strides, out.shape, strict=True))
    if not out.flags.writeable or (repeats and out.size):
        raise GpuLabError(f"The output array is read-only, or repeats its items. {cure}")


def _check_apart(out: np.ndarray, sources: Sequence[Source]) -> None:
    identity = mapped_identity(out)
    for source in sources:
        same_file = identity is not None and identity in source.identities
        if same_file or (source.array is not None and _overlap(out, source.array)):
            raise GpuLabError(
                "The output array shares its memory or its file with the source, which a failed "
                "run would leave half overwritten. Give a separate array."
            )


def _check_room_behind(out: np.ndarray) -> None:
    """A new memmap's file is all holes, and to fill one on a full disk kills the process."""
    root = root_memmap(out)
    if root is None or root.mode == "c" or not root.filename or not os.path.exists(root.filename):
        return
    status, disk = os.stat(root.filename), shutil.disk_usage(os.path.dirname(root.filename))
    held_bytes = status.st_size if sys.platform == "win32" else 512 * status.st_blocks
    needed_bytes = min(out.nbytes, status.st_size - held_bytes)
    if disk.total and needed_bytes > disk.free:
        raise GpuLabError(
            f"The output array is mapped from {root.filename}, which needs "
            f"{format_size(needed_bytes)} more, and its disk has only {format_size(disk.free)} "
            "free. Free some space, or write to another disk."
        )


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    try:
        return np.shares_memory(one, other, _OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True
