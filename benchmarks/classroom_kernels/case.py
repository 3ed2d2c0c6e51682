"""A job, a kernel that does it, and how to launch and check that kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gpulab import cuda
from gpulab.cuda.launching import Dispatcher

Shape = int | tuple[int, ...]
Geometry = Callable[[int], tuple[Shape, Shape]]
"""Gives the grid and the block for a job's size."""


@dataclass(frozen=True)
class Job:
    """What rival kernels compute. The result is in their last argument."""

    name: str
    make: Callable[[np.random.Generator, int], tuple]
    """Gives the host arguments for a size."""
    reference: Callable[..., np.ndarray]
    """Gives the right result for those arguments."""
    size: int
    small_size: int
    """A size that the virtual GPU runs in a moment."""
    slow_reference: bool = False
    """NumPy would take too long at full size, so a GPU's result is checked at the small one."""
    tolerance: float = 0.0
    """The error allowed in an item, as a share of the largest item."""
    outliers: float = 0.0
    """The share of items that may differ, where one rounding can change a count."""
    restore: tuple[int, ...] = ()
    """The positions of arguments that a launch changes in a way that matters to the next."""

    def arguments(self, size: int) -> tuple:
        return self.make(np.random.default_rng(0), size)


@dataclass(frozen=True)
class Case:
    name: str
    job: Job
    kernel: Dispatcher
    geometry: Geometry

    def launch(self, arguments: Sequence, size: int | None = None) -> None:
        grid, block = self.geometry(size or self.job.size)
        self.kernel[grid, block](*arguments)

    def check(self, size: int) -> None:
        """Run on the current device, and raise `ValueError` unless the result is NumPy's."""
        host = self.job.arguments(size)
        arguments = upload(host)
        self.launch(arguments, size)
        result, expected = arguments[-1].copy_to_host(), self.job.reference(*host)
        allowed = self.job.tolerance * np.abs(expected).max()
        right = np.abs(result - expected) <= allowed if allowed else result == expected
        wrong = right.size - np.count_nonzero(right)
        if wrong > self.job.outliers * right.size:
            raise ValueError(f"{wrong:,} of {right.size:,} items differ from NumPy's")


def upload(host: Sequence) -> list:
    """The arguments, with each array copied to the current device."""
    return [cuda.to_device(item) if isinstance(item, np.ndarray) else item for item in host]


def per_item(threads: int = 256, items_a_thread: int = 1) -> Geometry:
    """Enough blocks to cover the items."""
    return lambda size: (-(-size // (threads * items_a_thread)), threads)


def per_cell(width: int, height: int) -> Geometry:
    """A thread for each cell of a square."""
    return lambda side: ((-(-side // width), -(-side // height)), (width, height))


def at_most(blocks: int, threads: int = 256) -> Geometry:
    """A fixed grid, for a grid-stride loop."""
    return lambda size: (min(blocks, -(-size // threads)), threads)
