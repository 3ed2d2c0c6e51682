"""Runs a kernel in place on NumPy arrays, for the virtual GPU."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from gpulab import leniency
from gpulab.schedule.work import KernelWork
from gpulab.simt.frontends import program_for, shape_for
from gpulab.simt.runtime.arguments import ArgumentPath, map_arguments
from gpulab.simt.runtime.budget import current_budget
from gpulab.simt.runtime.counting import Counters
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.launcher import Launcher
from gpulab.simt.runtime.memory import AccessKind
from gpulab.simt.runtime.program import Program
from gpulab.unbacked import HostArray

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
    printed: bool = False


_REMEMBERED_LAUNCHES = 16
_outcomes: WeakKeyDictionary[Program, dict[Hashable, Outcome]] = WeakKeyDictionary()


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
    shape = shape_for(kernel, grid, block, shared_bytes)
    launcher = Launcher(program_for(kernel, args), *shape, args, shared_bytes, dry_run=dry_run)
    if dry_run or not launcher.program.fixed_accesses:
        return _run_checked(launcher)
    # The same numbers and layouts give the same accesses, so one check holds for every repeat.
    known, key = _outcomes.setdefault(launcher.program, {}), _describe(launcher, args)
    if outcome := known.get(key):
        launcher.verified = True
        if not launcher.program.fixed_branches:
            return replace(outcome, work=launcher.work(launcher.run(Counters)))
        launcher.run_uncounted()
        return outcome
    outcome = _run_checked(launcher)
    # Whether a race is benign depends on the values that are written.
    if launcher.machine.repeatable and all(flag.kind != "benign_race" for flag in outcome.flags):
        if len(known) == _REMEMBERED_LAUNCHES:
            known.clear()
        known[key] = outcome
    return outcome


def _describe(launcher: Launcher, args: Sequence[object]) -> Hashable:
    """All that a kernel can tell of a launch without loading from its arrays."""
    segments = [buffer.memory for buffer in launcher.buffers.values()]

    def describe(place: ArgumentPath, argument: object) -> object:
        if place not in launcher.buffers:
            return type(argument), np.asarray(argument).tobytes()
        memory, origin = launcher.buffers[place].memory, launcher.buffers[place].origin
        layout = (argument.shape, argument.strides) if isinstance(argument, HostArray) else ()
        return layout, segments.index(memory), memory.address, origin

    shape = launcher.grid, launcher.block, launcher.shared_bytes
    return shape, map_arguments(args, describe), current_budget(), leniency.is_lenient()


def _run_checked(launcher: Launcher) -> Outcome:
    counter = launcher.run(Counters)
    reads, writes, updates = (_touched(launcher, kind) for kind in ("load", "store", "atomic"))
    printed = bool(launcher.machine.output)
    return Outcome(launcher.work(counter), reads, writes, updates, launcher.flags(), printed)


def _touched(launcher: Launcher, kind: AccessKind) -> Footprints:
    found: Footprints = {}
    for place, array in sorted(launcher.buffers.items()):
        if len(runs := array.footprints[kind].runs()):
            key = place if len(place) > 1 else place[0]
            found[key] = (runs - array.origin) * array.memory.cell_bytes
    return found
