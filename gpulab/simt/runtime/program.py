"""`Program`, the compiled kernel that a front end hands to the runtime."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpulab.simt.runtime.arguments import ArgumentPath
from gpulab.simt.runtime.flags import Flag
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.memory import AccessKind, Buffer

Entry = Callable[[SimtMachine], None]
"""Runs the machine's active lanes from the top of the kernel to its end."""


@dataclass(frozen=True, slots=True, eq=False)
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
    serial_blocks: bool = False
    """Whether blocks must run one at a time, since one may wait for a lock that another holds."""
    serial_threads: bool = False
    """Whether the threads of a block must too."""
    cooperative: bool = False
    """Whether all blocks must run together, since they meet at a grid-wide barrier."""
    stack_frames: int = 0
    """The Python frames that it may need beyond the usual limit."""
    flags: tuple[Flag, ...] = ()
    """What the compiler found."""
