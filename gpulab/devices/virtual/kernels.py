"""Running a launch on the CPU, and finding which bytes it touched."""

from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from gpulab import simt
from gpulab.devices.launches import Argument, Launch, LibraryCall, NumbaLaunch, RawLaunch
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.schedule.intervals import Runs, region_of
from gpulab.schedule.operations import OperationFields, Region


def execute(launch: Launch, args: tuple[Argument, ...]) -> OperationFields:
    """Do what `launch` would do to `args`, its arguments in the virtual GPU's own memory."""
    if isinstance(launch, NumbaLaunch):
        return observed_effects(launch, args, interpret(launch, args))
    # A GPU overflows, and makes NaNs, without a word.
    with np.errstate(all="ignore"):
        launch.twin(*_items(args))
    return declared_effects(launch, args)


def interpret(
    launch: NumbaLaunch, args: tuple[Argument, ...], *, dry_run: bool = False
) -> simt.Outcome:
    """Run a Python kernel on the CPU."""
    return simt.run(
        launch.kernel,
        launch.grid,
        launch.block,
        _items(args),
        shared_bytes=launch.shared_bytes,
        dry_run=dry_run,
    )


def declared_effects(
    launch: RawLaunch | LibraryCall, args: tuple[Argument, ...]
) -> OperationFields:
    """The effects of a built-in kernel: it writes its outputs, and reads its other arrays."""
    reads: list[Region] = []
    writes: list[Region] = []
    for position, arg in enumerate(args):
        if isinstance(arg, VirtualArray):
            (writes if position in launch.outputs else reads).append(arg.region)
    return {"name": launch.name, "work": launch.work, "reads": (*reads,), "writes": (*writes,)}


def observed_effects(
    launch: NumbaLaunch, args: tuple[Argument, ...], outcome: simt.Outcome
) -> OperationFields:
    """The effects of a Python kernel: the bytes that its threads touched."""
    updates = tuple(replace(region, atomic=True) for region in _regions(args, outcome.updates))
    reads, writes = (_regions(args, runs) + updates for runs in (outcome.reads, outcome.writes))
    return {"name": launch.name, "work": outcome.work, "reads": reads, "writes": writes}


def link_bytes(effects: OperationFields, mapped: set[int]) -> tuple[float, float]:
    """How much of a kernel's traffic reads, and how much writes, the `mapped` allocations."""
    reads, writes = effects["reads"], effects["writes"]
    # A dry run knows only the bytes that its sample touched, so those give shares of the whole.
    scale = effects["work"].memory_bytes / max(sum(each.nbytes for each in reads + writes), 1)
    read, written = (
        sum(region.nbytes for region in regions if region.allocation in mapped)
        for regions in (reads, writes)
    )
    return read * scale, written * scale


def _items(value: Any) -> Any:
    if isinstance(value, tuple):
        return simt.tuple_like(value, map(_items, value))
    return value.items if isinstance(value, VirtualArray) else value


def _regions(args: tuple[Any, ...], touched: dict[Any, Runs]) -> tuple[Region, ...]:
    """`touched` is keyed by an argument's position, or by several for one inside a tuple."""
    regions = []
    for place, runs in touched.items():
        array: Any = reduce(getitem, place if isinstance(place, tuple) else (place,), args)
        if isinstance(array, VirtualArray):
            regions.append(region_of(array.allocation.id, array.offset, runs))
    return tuple(regions)
