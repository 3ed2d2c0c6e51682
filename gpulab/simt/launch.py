"""Runs a kernel in place on NumPy arrays, for the virtual GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpulab.schedule.work import KernelWork
from gpulab.simt.numba.frontend import program_for
from gpulab.simt.runtime.arguments import ArgumentPath
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.launcher import Launcher
from gpulab.simt.runtime.limits import launch_shape
from gpulab.simt.runtime.memory import AccessKind

Footprints = dict[int | ArgumentPath, np.ndarray]


@dataclass(frozen=True, slots=True)
class Outcome:
    """The work that a launch did, and the bytes that it touched."""

    work: KernelWork
    """Scaled up from a sample of the blocks."""
    reads: Footprints
    """By argument, the bytes read: sorted (start, stop) pairs, counted from its first item.

    The key is the argument's position or, for an array inside a tuple, a tuple of positions.
    An array that was not read has no entry.
    """
    writes: Footprints
    updates: Footprints
    """The bytes that atomic operations touched."""
    flags: tuple[Flag, ...]


def run(
    kernel: object,
    grid: object,
    block: object,
    args: Sequence[object],
    *,
    shared_bytes: int = 0,
    dry_run: bool = False,
) -> Outcome:
    """Run `kernel` on `args` in place. Raises `KernelError` or `RaceError` at its first fault.

    A dry run writes nothing and runs only the sample. It looks for no races, and reports only
    the faults and the bytes touched that do not depend on what the arrays hold.
    """
    shape = launch_shape(grid, block, shared_bytes)
    launcher = Launcher(program_for(kernel, args), *shape, args, shared_bytes, dry_run=dry_run)
    counter = Counters()
    launcher.run_sample(counter)
    if not dry_run:
        launcher.run_rest(None)
    reads, writes, updates = (_touched(launcher, kind) for kind in ("load", "store", "atomic"))
    return Outcome(launcher.work(counter), reads, writes, updates, launcher.flags())


def _touched(launcher: Launcher, kind: AccessKind) -> Footprints:
    found: Footprints = {}
    for place, array in sorted(launcher.buffers.items()):
        if len(runs := array.footprint(kind).runs()):
            key = place if len(place) > 1 else place[0]
            found[key] = (runs - array.origin) * array.memory.cell_bytes
    return found
