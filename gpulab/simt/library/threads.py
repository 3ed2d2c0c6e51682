"""Which thread this is, and the barriers and fences between threads."""

import functools
from collections.abc import Callable

import numpy as np

from gpulab.simt.compiler.scope import Code, Scope, perform
from gpulab.simt.compiler.types import DIM3, INT32, INT64, NONE, TupleType, is_number
from gpulab.simt.library.table import LIBRARY, provides
from gpulab.simt.limits import WARP_THREADS
from gpulab.simt.runtime.lanes import Batch, Value
from gpulab.simt.runtime.machine import Machine
from gpulab.simt.runtime.sites import Site

THREAD_VALUES = {
    "threadIdx": Code(DIM3, lambda machine: machine.batch.thread_index),
    "blockIdx": Code(DIM3, lambda machine: machine.batch.block_index),
    "blockDim": Code(DIM3, lambda machine: tuple(map(np.int32, machine.batch.block))),
    "gridDim": Code(DIM3, lambda machine: tuple(map(np.int32, machine.batch.grid))),
    "laneid": Code(INT32, lambda machine: (machine.batch.columns % WARP_THREADS).astype(INT32)),
    "warpsize": Code(INT32, lambda machine: np.int32(WARP_THREADS)),
}


def _along_axes(scope: Scope, ndim: Code, value: Callable[[Batch, int], Value]) -> Code:
    if type(ndim.constant) is not int or not 1 <= ndim.constant <= 3:
        scope.refuse("cuda.grid and cuda.gridsize take 1, 2 or 3, written out.")
    axes = range(ndim.constant)
    scope.charge("integer", 2 * len(axes), steps=2 * len(axes))
    if len(axes) == 1:
        return Code(INT64, lambda machine: value(machine.batch, 0))
    kind = TupleType((INT64,) * len(axes))
    return Code(kind, lambda machine: tuple(value(machine.batch, axis) for axis in axes))


@provides("cuda.grid")
def _grid(scope: Scope, ndim: Code) -> Code:
    def position(batch: Batch, axis: int) -> Value:
        first = batch.block_index[axis] * np.int64(batch.block[axis])
        return first + batch.thread_index[axis].astype(INT64)

    return _along_axes(scope, ndim, position)


@provides("cuda.gridsize")
def _gridsize(scope: Scope, ndim: Code) -> Code:
    return _along_axes(scope, ndim, lambda batch, a: np.int64(batch.grid[a] * batch.block[a]))


@provides("cuda.syncthreads")
def _syncthreads(scope: Scope) -> Code:
    scope.findings.features.add("collective")
    scope.charge("integer", steps=10)
    scope.forget_loads()
    site = scope.site()
    return Code(NONE, lambda machine: _barrier(machine, site))


def _barrier(machine: Machine, site: Site) -> None:
    """Hardware waits for every thread of the block that has not returned."""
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


def _counting_barrier(
    verdict: Callable[[np.ndarray, np.ndarray], np.ndarray], scope: Scope, predicate: Code
) -> Code:
    if not is_number(predicate.type, "iu"):
        scope.refuse(f"This barrier takes an integer, not {predicate.type}. Write int(...).")
    barrier = _syncthreads(scope).run

    def run(machine: Machine, value: Value) -> Value:
        barrier(machine)
        here = machine.lanes.table
        ayes = (here & (value.astype(INT32) != 0)).sum(axis=1, keepdims=True)
        return verdict(ayes, here.sum(axis=1, keepdims=True)).astype(INT32)

    return perform(run, INT32, predicate)


LIBRARY["cuda.syncthreads_count"] = functools.partial(_counting_barrier, lambda ayes, _: ayes)
LIBRARY["cuda.syncthreads_and"] = functools.partial(_counting_barrier, np.equal)
LIBRARY["cuda.syncthreads_or"] = functools.partial(_counting_barrier, lambda ayes, _: ayes > 0)


@provides("cuda.threadfence", "cuda.threadfence_block", "cuda.threadfence_system")
def _fence(scope: Scope) -> Code:
    scope.findings.features.add("fence")
    scope.forget_loads()

    def fence(machine: Machine) -> None:
        if machine.races:
            machine.races.order.fence()

    return Code(NONE, fence)


@provides("cuda.nanosleep")
def _nanosleep(scope: Scope, nanoseconds: Code) -> Code:
    scope.number(nanoseconds, "iu", "cuda.nanosleep")
    return perform(lambda machine, _: None, NONE, nanoseconds)
