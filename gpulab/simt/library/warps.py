"""Shuffles and votes: the lanes of a warp exchange values without touching memory."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpulab.simt.compiler.constants import constant
from gpulab.simt.compiler.scope import Code, Scope, apply, perform
from gpulab.simt.compiler.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NONE,
    UINT32,
    TupleType,
    Type,
)
from gpulab.simt.library.table import LIBRARY, provides
from gpulab.simt.library.threads import THREAD_VALUES
from gpulab.simt.limits import WARP_THREADS
from gpulab.simt.runtime import views
from gpulab.simt.runtime.lanes import Lanes, Value
from gpulab.simt.runtime.machine import Machine

_BITS = np.uint32(1) << np.arange(WARP_THREADS, dtype=np.uint32)
_Exchange = Callable[..., Value]


def _collective(
    scope: Scope, exchange: _Exchange, result: Type, mask: Code, *operands: Code
) -> Code:
    """Code that calls `exchange(machine, mask, ...)` with an entry in each for every lane."""
    scope.number(mask, "iu", "The mask of lanes")
    scope.findings.features.add("collective")
    scope.charge("integer", 2, steps=40)
    site = scope.site(mask)

    def run(machine: Machine, members: Value, *values: Value) -> Value:
        lanes = machine.lanes
        views.require(
            machine,
            site,
            members & _BITS[machine.batch.columns % WARP_THREADS] != 0,
            "takes part in a warp operation whose mask leaves it out, which has no defined "
            "result. The mask is the first argument, and 0xFFFFFFFF names the whole warp.",
        )
        entries = (lanes.each(lanes.narrow(value)) for value in (members, *values))
        found = exchange(machine, *entries)
        return tuple(map(lanes.widen, found)) if isinstance(found, tuple) else lanes.widen(found)

    code = perform(run, result, scope.convert(mask, UINT32), *operands)
    return replace(code, doubt=max(code.doubt, scope.doubt))


def _ballot(lanes: Lanes, votes: np.ndarray) -> np.ndarray:
    """For each lane, a bit for each lane of its warp that is here and votes yes."""
    words = (lanes.by_warp(votes, False) * _BITS).sum(axis=1, dtype=np.uint32)
    return words[lanes.slots // WARP_THREADS]


def _present(lanes: Lanes) -> np.ndarray:
    return _ballot(lanes, lanes.each(np.True_))


def _shuffle(
    source_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    scope: Scope,
    mask: Code,
    value: Code,
    which: Code,
) -> Code:
    if value.type not in (INT32, INT64, FLOAT32, FLOAT64):
        scope.refuse(f"A shuffle moves int32, int64, float32 or float64, and not {value.type}.")
    scope.number(which, "iu", "A shuffle's lane")
    site = scope.site(mask, which)

    def exchange(machine: Machine, members: Value, values: Value, operands: Value) -> Value:
        lanes = machine.lanes
        own = lanes.slots % WARP_THREADS
        source = source_of(own, operands % WARP_THREADS)
        source = np.where((source >= 0) & (source < WARP_THREADS), source, own)
        if not (there := _present(lanes) & members & _BITS[source] != 0).all():
            entry = int(there.argmin())
            message = (
                f"shuffles from lane {source[entry]}, which is not taking part, so the value is "
                "undefined; here it is 0. Keep the whole warp in, with a neutral value."
            )
            machine.flag("inactive_lane", site, message, entry)
        return lanes.by_warp(values, 0)[lanes.slots // WARP_THREADS, source]

    return _collective(scope, exchange, value.type, mask, value, scope.convert(which, INT64))


_SOURCES: dict[str, _Exchange] = {
    "shfl_sync": lambda own, lane: lane,
    "shfl_up_sync": np.subtract,
    "shfl_down_sync": np.add,
    "shfl_xor_sync": np.bitwise_xor,
}
for _name, _source in _SOURCES.items():
    LIBRARY[f"cuda.{_name}"] = functools.partial(_shuffle, _source)


def _vote(
    verdict: Callable[[Value, Value], Value], result: Type, scope: Scope, mask: Code, vote: Code
) -> Code:
    def exchange(machine: Machine, members: Value, votes: Value) -> Value:
        return verdict(_ballot(machine.lanes, votes) & members, _present(machine.lanes) & members)

    return _collective(scope, exchange, result, mask, scope.truth(vote))


for _name, (_verdict, _result) in {
    "ballot_sync": (lambda ayes, voters: ayes.view(INT32), INT32),
    "all_sync": (lambda ayes, voters: ayes == voters, BOOL),
    "any_sync": (lambda ayes, voters: ayes != 0, BOOL),
    "eq_sync": (lambda ayes, voters: (ayes == 0) | (ayes == voters), BOOL),
}.items():
    LIBRARY[f"cuda.{_name}"] = functools.partial(_vote, _verdict, _result)


def _matches(machine: Machine, members: Value, values: Value) -> np.ndarray:
    lanes, bits = machine.lanes, values.view(f"u{values.itemsize}")
    same = lanes.by_warp(bits, 0)[lanes.slots // WARP_THREADS] == bits[:, None]
    return ((same * _BITS).sum(axis=1, dtype=np.uint32) & _present(lanes) & members).view(INT32)


@provides("cuda.match_any_sync")
def _match_any(scope: Scope, mask: Code, value: Code) -> Code:
    scope.number(value, "biuf", "cuda.match_any_sync")
    return _collective(scope, _matches, INT32, mask, value)


@provides("cuda.match_all_sync")
def _match_all(scope: Scope, mask: Code, value: Code) -> Code:
    def exchange(machine: Machine, members: Value, values: Value) -> Value:
        matches = _matches(machine, members, values)
        agreed = matches == (_present(machine.lanes) & members).view(INT32)
        return matches * agreed, agreed

    scope.number(value, "biuf", "cuda.match_all_sync")
    return _collective(scope, exchange, TupleType((INT32, BOOL)), mask, value)


@provides("cuda.syncwarp")
def _syncwarp(scope: Scope, mask: Code | None = None) -> Code:
    def exchange(machine: Machine, members: Value) -> None:
        if machine.races:
            machine.races.order.warp_barrier(np.flatnonzero(machine.lanes.table | machine.exited))

    scope.forget_loads()
    return _collective(scope, exchange, NONE, mask or constant(scope, -1))


@provides("cuda.activemask")
def _activemask(scope: Scope) -> Code:
    everyone = constant(scope, -1)
    return _collective(scope, lambda machine, _: _present(machine.lanes), UINT32, everyone)


@provides("cuda.lanemask_lt")
def _lanemask_lt(scope: Scope) -> Code:
    return apply(lambda lane: _BITS[lane] - np.uint32(1), UINT32, THREAD_VALUES["laneid"])
