"""Loads and stores. One instruction is one vector of addresses, checked and counted as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpulab.simt.runtime.errors import at_line
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.masks import Numbers, varies
from gpulab.simt.runtime.memory import Buffer
from gpulab.simt.runtime.races import AccessFault
from gpulab.simt.runtime.sites import Site

_COUNTING_STEPS, _CHECKING_STEPS = 100, 40


class Address(NamedTuple):
    """Where each active lane accesses an item. The front end has checked the bounds."""

    buffer: Buffer
    item: np.dtype
    cells: Numbers
    """Compressed to the active lanes."""
    indices: Sequence[Numbers]
    """The indices as the source gives them, for messages."""


def load(machine: SimtMachine, site: Site, address: Address) -> Numbers:
    cells = check(machine, site, address)
    if cells is None:
        return address.item.type(0)
    return machine.lanes.expand(address.buffer.memory.read(address.item, cells))


def store(machine: SimtMachine, site: Site, address: Address, value: Numbers) -> None:
    cells = check(machine, site, address)
    memory, lanes = address.buffer.memory, machine.lanes
    if cells is None or memory.drops_writes:
        return
    value = lanes.compress(value)
    if varies(value):
        cells, value = lanes.per_lane(cells), lanes.per_lane(value)
    memory.items(address.item)[cells] = value


def check(machine: SimtMachine, site: Site, address: Address) -> Numbers | None:
    """Count an access and check it for races. Gives its cells, or None if a guess finds none."""
    buffer, item, cells, indices = address
    lanes, memory = machine.lanes, buffer.memory
    width = item.itemsize // memory.cell_bytes
    if not machine.knows(site):
        if memory.cells < width:
            return None
        cells = np.clip(cells, 0, memory.cells - width)
    elif memory.space == "global":
        buffer.footprint(site.kind).add(cells, width)
    if machine.counter and site.pieces and memory.space != "local":
        machine.steps += _COUNTING_STEPS * site.pieces
        machine.counter.access(site, buffer, item, lanes, lanes.per_lane(cells), machine.times)
    if machine.races and memory.kinds:
        machine.steps += _CHECKING_STEPS * width * machine.step_size
        each = lanes.per_lane(cells)
        try:
            for part in range(width):
                machine.races.check(memory, site, lanes, each + part if part else each)
        except AccessFault as fault:
            place = ", ".join(str(lanes.per_lane(lanes.compress(i))[fault.entry]) for i in indices)
            text = fault.message.replace(
                "{item}", f"{site.text}[{place}]" if place else site.text, 1
            )
            raise at_line(fault.error(f"In {machine.name}, {text}"), site.line) from None
    return cells
