"""Runs a kernel in place on NumPy arrays, for the virtual GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.schedule.work import KernelWork
from gpulab.simt.execution import Execution
from gpulab.simt.flags import Flag
from gpulab.simt.runtime.counting import Counter
from gpulab.simt.runtime.memory import Kind


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a launch did, apart from its result."""

    work: KernelWork
    """Scaled up from a sample of the blocks."""
    reads: dict[Any, np.ndarray]
    """By argument, the bytes read: sorted (start, stop) pairs, counted from its first item.

    The key is the argument's position or, for an array inside a tuple, a tuple of positions.
    An array that was not read has no entry.
    """
    writes: dict[Any, np.ndarray]
    updates: dict[Any, np.ndarray]
    """The bytes that atomic operations touched."""
    flags: tuple[Flag, ...]


def run(
    kernel: Any,
    grid: Any,
    block: Any,
    args: Sequence[Any],
    *,
    shared_bytes: int = 0,
    dry_run: bool = False,
) -> Outcome:
    """Run `kernel` on `args` in place. Raises `KernelError` or `RaceError` at its first fault.

    A dry run writes nothing and runs only the sample. It looks for no races, and reports only
    the faults and the bytes touched that do not depend on what the arrays hold.
    """
    execution = Execution(kernel, grid, block, args, shared_bytes, dry_run=dry_run)
    counter = Counter()
    execution.run_sample(counter)
    if not dry_run:
        execution.run_rest(None)
    reads, writes, updates = (_touched(execution, kind) for kind in ("load", "store", "atomic"))
    return Outcome(execution.work(counter), reads, writes, updates, execution.flags())


def _touched(execution: Execution, kind: Kind) -> dict[Any, np.ndarray]:
    found = {}
    for place, view in sorted(execution.views.items()):
        array = view.array
        if len(runs := array.footprint(kind).runs()):
            key = place if len(place) > 1 else place[0]
            found[key] = (runs - array.origin) * array.memory.cell_bytes
    return found
