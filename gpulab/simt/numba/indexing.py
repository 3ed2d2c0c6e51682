"""Turns the indices of an array into addresses for the runtime, and checks their bounds."""

from collections.abc import Sequence

import numpy as np

from gpulab.simt.numba.values import ArrayView, Value, where
from gpulab.simt.runtime import access
from gpulab.simt.runtime.machine import DYNAMIC_SHARED, SimtMachine
from gpulab.simt.runtime.masks import varies
from gpulab.simt.runtime.sites import Site


def load(machine: SimtMachine, site: Site, view: ArrayView, indices: Sequence[Value]) -> Value:
    return access.load(machine, site, address(machine, site, view, indices))


def store(
    machine: SimtMachine, site: Site, view: ArrayView, indices: Sequence[Value], value: Value
) -> None:
    access.store(machine, site, address(machine, site, view, indices), value)


def address(
    machine: SimtMachine, site: Site, view: ArrayView, indices: Sequence[Value]
) -> access.Address:
    terms = []
    for axis, index in enumerate(indices):
        index = within_bounds(machine, site, view, axis, index)
        stride = machine.lanes.compress(view.strides[axis])
        terms.append(index * stride if varies(stride) or stride != 1 else index)
    offset = machine.lanes.compress(view.offset)
    if varies(offset) or offset or not terms:
        terms.append(offset)
    return access.Address(view.array, view.item, sum(terms[1:], terms[0]), indices)


def within_bounds(
    machine: SimtMachine, site: Site, view: ArrayView, axis: int, index: Value
) -> Value:
    """`index`, compressed, with negative values counted from the end as Numba does."""
    lanes = machine.lanes
    index, size = lanes.compress(index), lanes.compress(view.shape[axis])
    if not varies(size):
        # Seen as unsigned, a negative index is huge: one pass finds both kinds of stray.
        largest = index.view(np.uint64).max() if varies(index) else index
        if 0 <= largest < size:
            return index.view(np.int64) if index.dtype.kind == "u" else index
    unsigned = index.dtype.kind == "u"
    signed = index.astype(np.int64)
    wrapped = signed if unsigned else where(signed < 0, signed + size, signed)
    if (outside := (wrapped < 0) | (wrapped >= size)).any():
        entry = int(lanes.per_lane(outside).argmax())
        along = f" along axis {axis}" if len(view.shape) > 1 else ""
        machine.fault(
            site,
            f"uses index {lanes.per_lane(index)[entry]}{along} of {site.text}, which is out of "
            f"bounds: the size is {lanes.per_lane(size)[entry]}. A GPU would touch other memory "
            f"without a word. {_bounds_cure(machine, view)}",
            entry,
        )
    elif not site.from_end and (negative := signed < 0).any():
        entry = int(lanes.per_lane(negative).argmax())
        machine.flag(
            "negative_index",
            site,
            f"uses index {lanes.per_lane(index)[entry]} of {site.text}, which wraps round to "
            f"{lanes.per_lane(wrapped)[entry]}. If that is not meant, guard the lower edge too.",
            entry,
        )
    return wrapped


def _bounds_cure(machine: SimtMachine, view: ArrayView) -> str:
    if view.array is machine.declared.get(DYNAMIC_SHARED):
        return (
            f"Check the index, and the launch, which gives {machine.shared_bytes:,} bytes of "
            "dynamic shared memory: kernel[blocks, threads, stream, nbytes] counts bytes, "
            "not items."
        )
    return "Check how the index is made, or guard it with an if."
