"""New views of the same memory: rows, slices, fields, other shapes and other item types."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.simt.runtime.access import within_bounds
from gpulab.simt.runtime.lanes import Value
from gpulab.simt.runtime.machine import Machine
from gpulab.simt.runtime.sites import Site
from gpulab.simt.runtime.values import View, contiguous, where


def select(machine: Machine, site: Site, view: View, keys: Sequence[Value]) -> View:
    """`view[keys]`, where each key is an index or a slice."""
    offset, shape, strides = view.offset, [], []
    for axis, key in enumerate(keys):
        if isinstance(key, slice):
            start, count, step = _clip(machine, site, key, view.shape[axis])
            shape.append(count)
            strides.append(view.strides[axis] * step)
        else:
            start = machine.lanes.widen(within_bounds(machine, site, view, axis, key))
        offset = offset + start * view.strides[axis]
    rest = slice(len(keys), None)
    return View(
        view.array, view.item, offset, (*shape, *view.shape[rest]), (*strides, *view.strides[rest])
    )


def _clip(machine: Machine, site: Site, key: slice, size: Value) -> tuple[Value, Value, Value]:
    """Python's rules for a slice: its start, length and step."""
    step = np.int64(1) if key.step is None else key.step
    require(machine, site, step != 0, "takes a slice with a step of 0.")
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


def field(view: View, name: str) -> View:
    """One field of a record, or of each record in an array."""
    fields: Any = view.item.fields
    item, offset = fields[name][:2]
    start = view.offset + offset // view.array.memory.cell_bytes
    inner = contiguous(view.array, item.base, start, tuple(map(np.int64, item.shape)))
    return replace(inner, shape=view.shape + inner.shape, strides=view.strides + inner.strides)


def reshape(machine: Machine, site: Site, view: View, shape: tuple[Value, ...]) -> View:
    size = math.prod(view.shape)
    rest = size // abs(math.prod(shape))
    shape = tuple(where(length < 0, rest, length) for length in shape)
    require(machine, site, math.prod(shape) == size, f"reshapes {site.text} to another size.")
    packed = contiguous(view.array, view.item, view.offset, view.shape)
    for length, stride, needed in zip(view.shape, view.strides, packed.strides, strict=True):
        message = f"reshapes {site.text}, which is not contiguous in C order."
        require(machine, site, (stride == needed) | (length <= 1), message)
    return contiguous(view.array, view.item, view.offset, shape)


def reinterpret(machine: Machine, site: Site, view: View, item: np.dtype) -> View:
    """The same bytes as items of another type."""
    memory = view.array.memory
    if item.itemsize == view.item.itemsize:
        return replace(view, item=item)
    nbytes = view.shape[-1] * view.item.itemsize
    packed = view.strides[-1] * memory.cell_bytes == view.item.itemsize
    fits = packed & (nbytes % item.itemsize == 0)
    require(machine, site, fits, f"views {site.text} as {item}, which its bytes do not make up.")
    aligned = (memory.address + view.offset * memory.cell_bytes) % item.alignment == 0
    message = f"views {site.text} as {item} at an address that is not a multiple of its size."
    require(machine, site, aligned, message)
    shape = *view.shape[:-1], nbytes // item.itemsize
    strides = *view.strides[:-1], np.int64(item.itemsize // memory.cell_bytes)
    return View(view.array, item, view.offset, shape, strides)


def require(machine: Machine, site: Site, holds: Value, message: str) -> None:
    """Fault, naming the first thread for which `holds` is false."""
    holds = machine.lanes.narrow(holds)
    if not holds.all():
        machine.fault(site, message, int(machine.lanes.each(holds).argmin()))
