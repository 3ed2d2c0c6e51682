"""New views of the same memory: rows, slices, fields, other shapes and other item types."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpulab.simt.numba.indexing import within_bounds
from gpulab.simt.numba.values import ArrayView, Value, contiguous, where
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Site


def select(machine: SimtMachine, site: Site, view: ArrayView, keys: Sequence[Value]) -> ArrayView:
    """`view[keys]`, where each key is an index or a slice."""
    offset, shape, strides = view.offset, [], []
    for axis, key in enumerate(keys):
        if isinstance(key, slice):
            start, count, step = _clip(machine, site, key, view.shape[axis])
            shape.append(count)
            strides.append(view.strides[axis] * step)
        else:
            start = machine.lanes.expand(within_bounds(machine, site, view, axis, key))
        offset = offset + start * view.strides[axis]
    rest = slice(len(keys), None)
    return ArrayView(
        view.array, view.item, offset, (*shape, *view.shape[rest]), (*strides, *view.strides[rest])
    )


def _clip(machine: SimtMachine, site: Site, key: slice, size: Value) -> tuple[Value, Value, Value]:
    """Python's rules for a slice: its start, length and step."""
    step = np.int64(1) if key.step is None else key.step
    machine.require(site, step != 0, "takes a slice with a step of 0.")
    backward = step < 0
    low, high = where(backward, -1, 0), size - backward

    def bound(given: Value, default: Value) -> Value:
        if given is None:
            return default
        return np.minimum(np.maximum(where(given < 0, given + size, given), low), high)

    start = bound(key.start, where(backward, high, low))
    stop = bound(key.stop, where(backward, low, high))
    return start, range_length(start, stop, step), step


def range_length(start: Value, stop: Value, step: Value) -> Value:
    return np.maximum(-((start - stop) // step), 0)


def field(view: ArrayView, name: str) -> ArrayView:
    """One field of a record, or of each record in an array."""
    assert view.item.fields
    item, offset = view.item.fields[name][:2]
    start = part(view, item, offset).offset
    inner = contiguous(view.array, item.base, start, tuple(map(np.int64, item.shape)))
    return replace(inner, shape=view.shape + inner.shape, strides=view.strides + inner.strides)


def part(view: ArrayView, item: np.dtype, offset: int) -> ArrayView:
    """The `item` that lies `offset` bytes into each item of `view`."""
    return replace(view, item=item, offset=view.offset + offset // view.array.memory.cell_bytes)


def aligned(machine: SimtMachine, site: Site, view: ArrayView) -> ArrayView:
    """`view`, a field of packed records, if a GPU can load its items."""
    memory, unit = view.array.memory, view.item.alignment
    fits = (memory.address + view.offset * memory.cell_bytes) % unit == 0
    for size, stride in zip(view.shape, view.strides, strict=True):
        fits = fits & ((size <= 1) | (stride * memory.cell_bytes % unit == 0))
    machine.require(
        site,
        fits,
        f"uses {site.text} at an address that is not a multiple of {unit}, and a GPU faults on "
        "a misaligned address. Make the record's dtype with align=True.",
    )
    return view


def with_new_axis(view: ArrayView, axis: int) -> ArrayView:
    shape = *view.shape[:axis], np.int64(1), *view.shape[axis:]
    return replace(
        view, shape=shape, strides=(*view.strides[:axis], np.int64(0), *view.strides[axis:])
    )


def reshape(
    machine: SimtMachine, site: Site, view: ArrayView, shape: tuple[Value, ...]
) -> ArrayView:
    size = math.prod(view.shape)
    rest = size // abs(math.prod(shape))
    shape = tuple(where(length < 0, rest, length) for length in shape)
    machine.require(site, math.prod(shape) == size, f"reshapes {site.text} to another size.")
    packed = contiguous(view.array, view.item, view.offset, view.shape)
    for length, stride, needed in zip(view.shape, view.strides, packed.strides, strict=True):
        message = f"reshapes {site.text}, which is not contiguous in C order."
        machine.require(site, (stride == needed) | (length <= 1), message)
    return contiguous(view.array, view.item, view.offset, shape)


def reinterpret(machine: SimtMachine, site: Site, view: ArrayView, item: np.dtype) -> ArrayView:
    """The same bytes as items of another type."""
    memory = view.array.memory
    if item.itemsize == view.item.itemsize:
        return replace(view, item=item)
    nbytes = view.shape[-1] * view.item.itemsize
    packed = view.strides[-1] * memory.cell_bytes == view.item.itemsize
    fits = packed & (nbytes % item.itemsize == 0)
    machine.require(site, fits, f"views {site.text} as {item}, which its bytes do not make up.")
    aligned = (memory.address + view.offset * memory.cell_bytes) % item.alignment == 0
    message = f"views {site.text} as {item} at an address that is not a multiple of its size."
    machine.require(site, aligned, message)
    shape = *view.shape[:-1], nbytes // item.itemsize
    strides = *view.strides[:-1], np.int64(item.itemsize // memory.cell_bytes)
    return ArrayView(view.array, item, view.offset, shape, strides)
