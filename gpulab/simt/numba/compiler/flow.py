"""Join points, where the paths through a function meet and warps reconverge.

Each path has its own lanes and its own variables, so a value that is the same across a branch
stays a scalar inside it. Only at a join point are the paths' values blended, in their common type.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpulab.simt.numba.compiler.types import Type, TypeConflict, converter, unify
from gpulab.simt.numba.values import ArrayView, Value, blend, zero
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.masks import ActiveMask, varies
from gpulab.simt.runtime.sites import Dependence


class VariableInfo(NamedTuple):
    """What is known of a variable while compiling."""

    type: Type
    dependence: Dependence
    constant: Any = None

    def merge(self, other: "VariableInfo") -> "VariableInfo":
        same = repr(self.constant) == repr(other.constant)
        dependence = max(self.dependence, other.dependence)
        return VariableInfo(
            unify(self.type, other.type), dependence, self.constant if same else None
        )


SymbolTable = dict[str, VariableInfo]


class JoinPoint:
    """A point that several paths lead to. Only the `live` variables matter beyond it."""

    def __init__(self, live: set[str]) -> None:
        self.live = live
        self.symbols: SymbolTable = {}
        self.edges: list[Edge] = []
        self.blended: list[str] = []

    def edge(self, symbols: SymbolTable) -> "Edge":
        """Add a path on which `symbols` hold."""
        edge = Edge(self, {name: symbol for name, symbol in symbols.items() if name in self.live})
        for name, symbol in edge.symbols.items():
            self.symbols[name] = self.symbols.get(name, symbol).merge(symbol)
        self.edges.append(edge)
        for name, symbol in self.symbols.items():
            if any(name not in each.symbols for each in self.edges):
                self.symbols[name] = symbol._replace(constant=None)
        return edge

    def close(self) -> SymbolTable:
        """Settle each variable's type, now that every path is known."""
        self.blended = [
            n for n, symbol in self.symbols.items() if not isinstance(symbol.type, TypeConflict)
        ]
        for edge in self.edges:
            edge.settle()
        return dict(self.symbols)

    def resume(self, machine: SimtMachine) -> None:
        """Go on with all the lanes that have come here."""
        arrived = machine.waiting.pop(self, None)
        machine.running = arrived is not None
        if arrived:
            machine.lanes, machine.variables = arrived


class Edge:
    """One path into a join point."""

    def __init__(self, join_point: JoinPoint, symbols: SymbolTable) -> None:
        self.join_point, self.symbols = join_point, symbols
        self._conversions: list[tuple[str, Callable[[Value], Value]]] = []
        self._unset: dict[str, Value] = {}
        self.converts = False

    def settle(self) -> None:
        for name in self.join_point.blended:
            target = self.join_point.symbols[name].type
            if name in self.symbols:
                if step := converter(self.symbols[name].type, target):
                    self._conversions.append((name, step))
            elif isinstance(target, np.dtype):
                self._unset[name] = zero(target)
        self.converts = bool(self._unset or self._conversions)

    def take(self, machine: SimtMachine) -> None:
        """Send the running lanes, if there are any, to wait at the join point."""
        if machine.running:
            self.send(machine, machine.lanes, machine.variables)
            machine.running = False

    def cross(self, machine: SimtMachine) -> None:
        """`take`, and then `resume`. If no other lanes wait, there is nothing to blend."""
        if not machine.running or self.join_point in machine.waiting:
            self.take(machine)
            self.join_point.resume(machine)
        elif self.converts:
            self._convert(machine.variables)

    def send(
        self, machine: SimtMachine, lanes: ActiveMask, variables: dict[Hashable, Value]
    ) -> None:
        """Send some lanes to wait at the join point, which takes over their `variables`."""
        self._convert(variables)
        if arrived := machine.waiting.get(self.join_point):
            others, theirs = arrived
            for name in self.join_point.blended:
                if name in variables and name in theirs:
                    variables[name] = blend(lanes.active, variables[name], theirs[name])
                elif name in theirs:
                    variables[name] = blend(lanes.active, _zeroed(theirs[name]), theirs[name])
                elif name in variables:
                    variables[name] = blend(lanes.active, variables[name], _zeroed(variables[name]))
            lanes |= others
        machine.waiting[self.join_point] = lanes, variables

    def _convert(self, variables: dict[Hashable, Value]) -> None:
        variables.update(self._unset)
        for name, step in self._conversions:
            if name in variables:
                variables[name] = step(variables[name])


def narrowed(lane: ActiveMask, variables: dict[Hashable, Value]) -> dict[Hashable, Value]:
    """The variables of one lane alone, as scalars. Temporaries are left, since none is blended."""

    def narrow(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(narrow, value))
        if isinstance(value, ArrayView) and varies(value.offset + sum(value.shape + value.strides)):
            offset, shape, strides = narrow((value.offset, value.shape, value.strides))
            return replace(value, offset=offset, shape=shape, strides=strides)
        return lane.narrow(value)

    return {key: narrow(v) if isinstance(key, str) else v for key, v in variables.items()}


def _zeroed(value: Value) -> Value:
    """What a thread that skipped the assignment of `value` holds. An array has no items."""
    if isinstance(value, tuple):
        return tuple(map(_zeroed, value))
    if isinstance(value, ArrayView):
        return replace(value, shape=_zeroed(value.shape))
    return zero(value.dtype) if isinstance(value, np.ndarray | np.generic) else value
