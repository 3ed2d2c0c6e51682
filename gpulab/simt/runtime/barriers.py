"""Barriers and fences. In lockstep nobody has to wait, so they only check and order accesses."""

import numpy as np

from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Site


def block_barrier(machine: SimtMachine, site: Site) -> None:
    """`__syncthreads`, which waits for every thread of the block that has not returned."""
    here = machine.lanes.table
    blocks = np.logical_or.reduce(here, axis=1)
    missing = ~(here | machine.exited) & blocks[:, None]
    if missing.any():
        absent = int(missing.argmax())
        waiter = int(np.searchsorted(machine.lanes.rows, absent // machine.batch.threads))
        machine.fault(
            site,
            f"waits at a barrier that {machine.batch.name(absent)} does not reach, so a GPU may "
            "hang or go on too soon. Move cuda.syncthreads() out of the if, or give its loop the "
            "same number of turns in every thread of the block.",
            waiter,
        )
    if machine.races:
        machine.races.barrier(blocks)


def warp_barrier(machine: SimtMachine) -> None:
    """`__syncwarp`."""
    if machine.races:
        machine.races.order.warp_barrier(np.flatnonzero(machine.lanes.table | machine.exited))


def fence(machine: SimtMachine) -> None:
    """`__threadfence`."""
    if machine.races:
        machine.races.order.fence()
