"""What is at hand while a kernel's instructions are translated into steps."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from gpulab.simt.numerics.elementary import Value
from gpulab.simt.ptx.analysis.dataflow import LOADED, DataFlow, Root
from gpulab.simt.ptx.pointers import PointerAccess
from gpulab.simt.ptx.regions import AddressSpace
from gpulab.simt.ptx.syntax import TYPES, Operand, PtxInstruction, PtxVariable
from gpulab.simt.ptx.values import Registers, reader, widened
from gpulab.simt.runtime.errors import CompileError, at_line
from gpulab.simt.runtime.memory import AccessKind
from gpulab.simt.runtime.sites import Dependence, Site

Step = Callable[[Registers, AddressSpace], None]
"""Runs one instruction on the active lanes."""
Rules = dict[str, Callable[..., Step]]
"""By a pattern for the opcode, what builds a step: from the scope, the instruction and the
pattern's groups."""
_CURES = {
    r"function (malloc|free|_Z[nd][wal])": (
        "It has no heap for malloc or new. Pass in an array, with a part for each thread."
    ),
    r"function _*cuda": "A kernel here cannot launch another. Launch each from Python.",
    r"clock": "Time the launch with gpulab.trace or with events.",
    r"instruction (w|wg)?mma|ldmatrix": "It has no tensor cores. Multiply the tiles with a loop.",
    r"cp\.async|mbarrier": "Copy with an assignment, and then call __syncthreads().",
}


@dataclass(eq=False)
class KernelScope:
    """One kernel, for launches whose arrays are at the same positions."""

    name: str
    flow: DataFlow
    variables: Mapping[str, PtxVariable]
    arrays: Collection[Root]
    polls: set[PtxInstruction] = field(default_factory=set)
    guards: set[PtxInstruction] = field(default_factory=set)
    joined: dict[PtxInstruction, int] = field(default_factory=dict)
    """See `machine_code.joined_accesses`."""
    accesses: dict[PtxInstruction, PointerAccess] = field(default_factory=dict)
    kinds: dict[Root, set[AccessKind]] = field(default_factory=lambda: defaultdict(set))
    """How each argument and variable is accessed."""
    finest: dict[Root, int] = field(default_factory=dict)
    """The bytes of its smallest access."""
    items: dict[Root, np.dtype] = field(default_factory=dict)
    """The type of the numbers in it, going by an access."""
    fixed_accesses: bool = True
    cooperative: bool = False

    def refuse(self, instruction: PtxInstruction, what: str = "") -> NoReturn:
        what = what or f"the instruction {instruction.opcode}"
        cures = (cure for pattern, cure in _CURES.items() if re.search(pattern, what))
        message = (
            f"{self.name} uses {what}, which the virtual GPU does not run. "
            f"{next(cures, 'docs/cuda-c.md lists its limits.')}\n  {instruction.line}"
        )
        raise at_line(CompileError(message), instruction.line)

    def site(self, instruction: PtxInstruction, *depends_on: Operand) -> Site:
        return Site(instruction.line, self.flow.dependence(instruction, *depends_on))

    def access(
        self,
        instruction: PtxInstruction,
        kind: AccessKind,
        item: np.dtype,
        *,
        acquires: bool = False,
        idempotent: bool = False,
    ) -> PointerAccess:
        """Note an access through the first input, and what it may touch."""
        pointer, roots = instruction.inputs[0], self.flow.roots(instruction)
        known = {root for root in roots if root in self.arrays or root in self.variables}
        unknown, word = not known or LOADED in roots, item[0] if item.names else item
        for root in self._reach(instruction.space) | known if unknown else known:
            self.note(root, kind, word)
        guard = kind == "load" and (instruction in self.guards or instruction in self.polls)
        site = Site(
            instruction.line,
            self.flow.dependence(instruction, pointer),
            kind=kind,
            guard=guard,
            acquires=acquires or guard,
            idempotent=idempotent,
            computed_address=self.flow.is_computed(instruction, pointer),
            constant_operand=self.flow.is_literal(instruction, instruction.inputs[-1]),
            increments="add" in instruction.modifiers and self._is_one(instruction),
            must_succeed=kind == "cas" and instruction in self.polls,
            unused_bytes=self._unused_bytes(instruction, word.itemsize)
            if item.names
            else frozenset(),
            movable="volatile" not in instruction.modifiers,
            pieces=int(self.joined.get(instruction) != 0),
            joined_bytes=self.joined.get(instruction, 0),
            share=self._constant_share(instruction) if instruction.space == "const" else 1,
        )
        self.fixed_accesses &= site.dependence < Dependence.MEMORY
        only = next(iter(known)) if len(known) == 1 and not unknown else None
        self.accesses[instruction] = PointerAccess(site, item, instruction.offset, only, not known)
        return self.accesses[instruction]

    def note(self, root: Root, kind: AccessKind, word: np.dtype) -> None:
        self.kinds[root].add(kind)
        self.finest[root] = min(self.finest.get(root, word.itemsize), word.itemsize)
        if root not in self.items or word.kind == "f":
            self.items[root] = np.dtype("i4") if word == np.uint32 else word

    def _is_one(self, atomic: PtxInstruction) -> bool:
        """Whether its operand is the number 1, or a register that only holds that."""
        operand = atomic.inputs[-1]
        moves = self.flow.writers_of(atomic, operand)
        return operand == 1 or {(each.name, *each.inputs) for each in moves} == {("mov", 1)}

    def _constant_share(self, load: PtxInstruction) -> float:
        """At a known place it is an operand. At one that a warp shares, two words take one load."""
        if self.flow.is_literal(load, load.inputs[0]):
            return 0
        return 0.5 if self.flow.is_uniform(load, load.inputs[0]) else 1

    def _unused_bytes(self, load: PtxInstruction, size: int) -> frozenset[int]:
        read = {each for user in self.flow.users_of(load) for each in user.reads}
        unused = (n for n, output in enumerate(load.outputs) if output not in read)
        return frozenset(n * size + byte for n in unused for byte in range(size))

    def _reach(self, space: str) -> set[Root]:
        """All that a pointer of unknown origin may point into."""
        found: set[Root] = {n for n, v in self.variables.items() if space in (v.space, "generic")}
        return found.union(self.arrays if space in ("global", "generic") else ())


def pure(instruction: PtxInstruction, function: Callable[..., Value], *types: str) -> Step:
    """A step that gives its output `function` of its inputs, which are read as `types`.

    The last type stands for all the inputs that remain.
    """
    listed = (*types, *types[-1:] * len(instruction.inputs))
    read = [
        reader(each, TYPES[kind]) for each, kind in zip(instruction.inputs, listed, strict=False)
    ]
    outputs = instruction.outputs
    name = outputs[0].name

    def unary(registers: Registers, space: AddressSpace) -> None:
        registers[name] = function(first(registers))

    def binary(registers: Registers, space: AddressSpace) -> None:
        registers[name] = function(first(registers), last(registers))

    def general(registers: Registers, space: AddressSpace) -> None:
        registers[name] = function(*[each(registers) for each in read])

    def several(registers: Registers, space: AddressSpace) -> None:
        results = function(*[each(registers) for each in read])
        for output, result in zip(outputs, results, strict=False):
            registers[output.name] = widened(result, output)

    first, last = read[0], read[-1]
    return several if len(outputs) > 1 else {1: unary, 2: binary}.get(len(read), general)


def nothing(registers: Registers, space: AddressSpace) -> None:
    """The step of an instruction that changes nothing here."""
