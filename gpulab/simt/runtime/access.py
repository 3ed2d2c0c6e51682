"""Loads and stores. One subscript is one vector of addresses, checked and counted as a whole."""

from collections.abc import Sequence

import numpy as np

from gpulab.simt.runtime.lanes import Value, varies
from gpulab.simt.runtime.machine import DYNAMIC_SHARED, Machine
from gpulab.simt.runtime.races import Collision
from gpulab.simt.runtime.sites import Site
from gpulab.simt.runtime.values import View, where

_COUNTING_STEPS, _CHECKING_STEPS = 100, 40


def load(machine: Machine, site: Site, view: View, indices: Sequence[Value]) -> Value:
    cells = locate(machine, site, view, indices)
    if cells is None:
        return view.item.type(0)
    return machine.lanes.widen(view.array.memory.items(view.item)[cells])


def store(machine: Machine, site: Site, view: View, indices: Sequence[Value], value: Value) -> None:
    cells = locate(machine, site, view, indices)
    memory, lanes = view.array.memory, machine.lanes
    if cells is None or (machine.dry_run and memory.space == "global"):
        return
    value = lanes.narrow(value)
    if varies(value):
        cells, value = lanes.each(cells), lanes.each(value)
    memory.items(view.item)[cells] = value


def locate(machine: Machine, site: Site, view: View, indices: Sequence[Value]) -> Value | None:
    """The narrowed cells that an access touches, or None if a dry run's guess finds none."""
    lanes, memory = machine.lanes, view.array.memory
    cells = _address(machine, site, view, indices)
    width = view.item.itemsize // memory.cell_bytes
    if not machine.knows(site):
        if memory.cells < width:
            return None
        cells = np.clip(cells, 0, memory.cells - width)
    elif memory.space == "global":
        view.array.footprint(site.kind).add(cells, width)
    if machine.counter and site.pieces and memory.space != "local":
        machine.steps += _COUNTING_STEPS * site.pieces
        machine.counter.access(site, view, lanes, lanes.each(cells), machine.times)
    if machine.races and memory.kinds:
        machine.steps += _CHECKING_STEPS * width * machine.step_size
        each = lanes.each(cells)
        try:
            for part in range(width):
                machine.races.check(memory, site, lanes, each + part if part else each)
        except Collision as collision:
            raise _named(machine, site, indices, collision) from None
    return cells


def _address(machine: Machine, site: Site, view: View, indices: Sequence[Value]) -> Value:
    terms = []
    for axis, index in enumerate(indices):
        index = within_bounds(machine, site, view, axis, index)
        stride = machine.lanes.narrow(view.strides[axis])
        terms.append(index * stride if varies(stride) or stride != 1 else index)
    offset = machine.lanes.narrow(view.offset)
    if varies(offset) or offset or not terms:
        terms.append(offset)
    return sum(terms[1:], terms[0])


def within_bounds(machine: Machine, site: Site, view: View, axis: int, index: Value) -> Value:
    """`index`, narrowed, with negative values counted from the end as Numba does."""
    lanes = machine.lanes
    index, size = lanes.narrow(index), lanes.narrow(view.shape[axis])
    if not varies(size):
        # Seen as unsigned, a negative index is huge: one pass finds both kinds of stray.
        largest = index.view(np.uint64).max() if varies(index) else index
        if 0 <= largest < size:
            return index.view(np.int64) if index.dtype.kind == "u" else index
    unsigned = index.dtype.kind == "u"
    signed = index.astype(np.int64)
    wrapped = signed if unsigned else where(signed < 0, signed + size, signed)
    if (outside := (wrapped < 0) | (wrapped >= size)).any():
        entry = int(lanes.each(outside).argmax())
        along = f" along axis {axis}" if len(view.shape) > 1 else ""
        machine.fault(
            site,
            f"uses index {lanes.each(index)[entry]}{along} of {site.text}, which is out of "
            f"bounds: the size is {lanes.each(size)[entry]}. A GPU would touch other memory "
            f"without a word. {_bounds_cure(machine, view)}",
            entry,
        )
    elif not site.from_end and (negative := signed < 0).any():
        entry = int(lanes.each(negative).argmax())
        machine.flag(
            "negative_index",
            site,
            f"uses index {lanes.each(index)[entry]} of {site.text}, which wraps round to "
            f"{lanes.each(wrapped)[entry]}. If that is not meant, guard the lower edge too.",
            entry,
        )
    return wrapped


def _bounds_cure(machine: Machine, view: View) -> str:
    if view.array is machine.declared.get(DYNAMIC_SHARED):
        return (
            f"Check the index, and the launch, which gives {machine.shared_bytes:,} bytes of "
            "dynamic shared memory: kernel[blocks, threads, stream, nbytes] counts bytes, "
            "not items."
        )
    return "Check how the index is made, or guard it with an if."


def _named(
    machine: Machine, site: Site, indices: Sequence[Value], collision: Collision
) -> Exception:
    lanes = machine.lanes
    place = ", ".join(str(lanes.each(lanes.narrow(index))[collision.entry]) for index in indices)
    item = f"{site.text}[{place}]" if place else site.text
    return collision.error(f"In {machine.name}, {collision.message.replace('{item}', item, 1)}")
