"""Where paths through a function meet, as warps reconverge after a branch.

Each path has its own lanes and its own variables, so a value that is the same across a branch
stays a scalar inside it. Only at a junction are the paths' values blended, in their common type.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpulab.simt.compiler.types import Clash, Type, converter, unify
from gpulab.simt.runtime.lanes import Lanes, Value
from gpulab.simt.runtime.machine import Machine
from gpulab.simt.runtime.sites import Doubt
from gpulab.simt.runtime.values import blend


class Fact(NamedTuple):
    """What is known of a variable while compiling."""

    type: Type
    doubt: Doubt
    constant: Any = None

    def merge(self, other: "Fact") -> "Fact":
        same = repr(self.constant) == repr(other.constant)
        doubt = max(self.doubt, other.doubt)
        return Fact(unify(self.type, other.type), doubt, self.constant if same else None)


Facts = dict[str, Fact]


class Junction:
    """A point that several paths lead to. Only the `live` variables matter beyond it."""

    def __init__(self, live: set[str]) -> None:
        self.live = live
        self.facts: Facts = {}
        self.edges: list[Edge] = []
        self.blended: list[str] = []

    def edge(self, facts: Facts) -> "Edge":
        """Add a path on which `facts` hold."""
        edge = Edge(self, {name: fact for name, fact in facts.items() if name in self.live})
        for name, fact in edge.facts.items():
            self.facts[name] = self.facts.get(name, fact).merge(fact)
        self.edges.append(edge)
        return edge

    def close(self) -> Facts:
        """Settle each variable's type, now that every path is known."""
        self.blended = [n for n, fact in self.facts.items() if not isinstance(fact.type, Clash)]
        for edge in self.edges:
            edge.settle()
        return dict(self.facts)

    def resume(self, machine: Machine) -> None:
        """Go on with all the lanes that have come here."""
        arrived = machine.waiting.pop(self, None)
        machine.running = arrived is not None
        if arrived:
            machine.lanes, machine.variables = arrived


class Edge:
    """One path into a junction."""

    def __init__(self, junction: Junction, facts: Facts) -> None:
        self.junction, self.facts = junction, facts
        self._conversions: list[tuple[str, Callable[[Value], Value]]] = []
        self._unset: dict[str, Value] = {}

    def settle(self) -> None:
        for name in self.junction.blended:
            target = self.junction.facts[name].type
            if name in self.facts:
                if step := converter(self.facts[name].type, target):
                    self._conversions.append((name, step))
            elif isinstance(target, np.dtype):
                self._unset[name] = target.type(0)

    def take(self, machine: Machine) -> None:
        """Send the running lanes, if there are any, to wait at the junction."""
        if machine.running:
            self.send(machine, machine.lanes, machine.variables)
            machine.running = False

    def send(self, machine: Machine, lanes: Lanes, variables: dict[str, Value]) -> None:
        """Send some lanes to wait at the junction, which takes over their `variables`."""
        variables.update(self._unset)
        for name, step in self._conversions:
            if name in variables:
                variables[name] = step(variables[name])
        if arrived := machine.waiting.get(self.junction):
            others, theirs = arrived
            for name in self.junction.blended:
                if name in theirs:
                    ours = variables.get(name, theirs[name])
                    variables[name] = blend(lanes.active, ours, theirs[name])
            lanes |= others
        machine.waiting[self.junction] = lanes, variables
