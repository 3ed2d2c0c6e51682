"""The kinds of work that CuPy's functions do, and what each asks of a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpulab.cupy._core.steps import KERNEL, READBACK, Steps
from gpulab.devices.virtual import VirtualArray


@dataclass(frozen=True)
class Kind:
    """A kind of call, and what it issues."""

    name: str
    steps: Steps = KERNEL

    @cached_property
    def kernels(self) -> int:
        return self.steps.count(*KERNEL)

    @cached_property
    def waits(self) -> int:
        """The times that the host must read a number back before it can go on."""
        return self.steps.count(*READBACK)

    def doing(self, steps: Steps) -> "Kind":
        return Kind(self.name, steps)

    def launching(self, kernels: int = 1, waits: int = 0) -> "Kind":
        """For a call of which only the counts are known. Its waits come before its last kernel."""
        return self.doing((kernels - 1) * KERNEL + waits * READBACK + KERNEL)


ELEMENTWISE = Kind("elementwise")
COPY = Kind("copy")
DOWNLOAD = Kind("download", READBACK)
FILL = Kind("fill")
MEMSET = Kind("memset")
GATHER = Kind("gather")
RANDOM = Kind("random")
REDUCTION = Kind("reduction")
SCAN = Kind("scan")
SORT = Kind("sort")
MATMUL = Kind("matmul")
FFT = Kind("fft")
STENCIL = Kind("stencil")
SOLVER = Kind("solver")
SPARSE = Kind("sparse")


class Call(NamedTuple):
    """One call, as its cost is estimated from it."""

    name: str
    kind: Kind
    reads: tuple[VirtualArray, ...]
    writes: tuple[VirtualArray, ...]
    details: Mapping[str, float]
    """What the arrays do not show, such as a matmul's `flops` or an FFT's `length`."""
