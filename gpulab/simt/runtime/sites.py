"""What a front end tells the runtime about each access and statement in the source."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum

from gpulab.lines import SourceLine
from gpulab.simt.runtime.memory import AccessKind

SOURCE_OPERATIONS = ("float32_ops", "float64_ops", "integer_ops", "special_ops", "special64_ops")
MACHINE_OPERATIONS = ("issued_ops", "alu_ops", "double_ops", "sfu_ops", "jumps")
_WAITS = ("barriers", "stalls", "shared_stalls", "atomic_stalls", "shuffles", "fences", "spills")
OPERATIONS = (*SOURCE_OPERATIONS, *MACHINE_OPERATIONS, "plain_control_ops", *_WAITS)
"""What a `StatementCost` counts. `KernelWork` has the same names."""


class Dependence(IntEnum):
    """What a value depends on, besides the launch's shape, its numbers and the thread's index."""

    NONE = 0
    LOOP_CARRIED = 1
    """Earlier iterations of a loop."""
    MEMORY = 2
    """Something that was loaded."""


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A place where a kernel can fault."""

    line: SourceLine
    dependence: Dependence
    """That of its address, and of the tests that lead to it."""
    text: str = ""
    """The array, as the source spells it."""
    kind: AccessKind = "load"
    pieces: int = 1
    """The instructions that it takes to move one item: none if it is still in a register."""
    from_end: bool = False
    """Whether a negative index is written out, as in `x[-1]`, and so is meant."""
    guard: bool = False
    """Whether it is a load that only decides whether to write there, and so may be stale."""
    acquires: bool = False
    """Whether it may learn of another thread's signal: an atomic or a guard whose value is used."""
    idempotent: bool = False
    """Whether it is an atomic operation, such as `min`, that changes nothing when repeated."""
    constant_operand: bool = False
    """Whether it is an atomic operation with a value that is known while compiling."""
    increments: bool = False
    """Whether it is an atomic operation that adds the constant 1."""
    must_succeed: bool = False
    """Whether it is a swap that every thread repeats until it succeeds."""
    computed_address: bool = False
    """Whether its address needs nothing from memory, whatever the tests that lead to it do."""
    movable: bool = False
    """Whether the compiler may move it past its neighbours, as C does without `volatile`."""
    joined_bytes: int = 0
    """If a compiler joins it with its neighbours, the size of their one request."""
    unused_bytes: frozenset[int] = frozenset()
    """Those of a vector that a compiler loads only because they lie among the rest."""
    share: float = 1
    """Of the times that a thread comes here, those on which the compiled code makes a request."""
    costs: dict[Hashable, object] = field(default_factory=dict, init=False, repr=False)
    """What `requests.costs` has worked out for it."""


@dataclass(slots=True, eq=False)
class StatementCost:
    """One statement's instructions on a GPU, and its steps in this interpreter."""

    line: SourceLine
    steps: int = 1
    float32_ops: float = 0
    float64_ops: float = 0
    integer_ops: float = 0
    special_ops: float = 0
    plain_control_ops: float = 0
    special64_ops: float = 0
    issued_ops: float = 0
    alu_ops: float = 0
    double_ops: float = 0
    sfu_ops: float = 0
    jumps: float = 0
    barriers: float = 0
    stalls: float = 0
    shared_stalls: float = 0
    atomic_stalls: float = 0
    shuffles: float = 0
    fences: float = 0
    spills: float = 0

    def absorb(self, other: "StatementCost") -> None:
        """Add the instructions of `other`."""
        for name in OPERATIONS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
