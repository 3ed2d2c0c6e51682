"""`Program`, the compiled kernel that a front end hands to the runtime."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpulab.simt.runtime.arguments import ArgumentPath
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.memory import AccessKind, Buffer

Entry = Callable[[SimtMachine], None]
"""Runs the machine's active lanes from the top of the kernel to its end."""


@dataclass(frozen=True, eq=False)
class Program:
    """A kernel, compiled for the types of one launch's arguments."""

    name: str
    bind: Callable[[Sequence[object], Mapping[ArgumentPath, Buffer]], Entry]
    """Takes a launch's arguments, and the buffer of each array among them."""
    accesses: Mapping[ArgumentPath, set[AccessKind]]
    """The ways in which each array argument may be accessed."""
    shared_bytes: int = 0
    """Static shared memory, for each block."""
    local_bytes: int = 0
    """Local memory, for each thread."""
    access_bytes: int = 0
    """A size that divides every access that is not to an argument's own items, or 0 for none."""
    waits: bool = False
    """Whether a thread may wait in a loop for another."""
    serial_blocks: bool = False
    """Whether threads contend in a loop, as for a lock, which is slow if many run together."""
    cooperative: bool = False
    """Whether all blocks must run together, since they meet at a grid-wide barrier."""
    oblivious: bool = False
    """Whether no address and no branch depends on a value that is loaded from memory."""
    flags: tuple[Flag, ...] = ()
    """What the compiler found."""
