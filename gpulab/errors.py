"""What gpulab raises. Every message names the cause and the cure."""

from gpulab.lines import SourceLine


class GpuLabError(Exception):
    """Something gpulab was asked to do cannot be done."""


class RaceError(GpuLabError):
    """Two accesses to the same bytes, one a write, with nothing to order them."""

    line: SourceLine | None = None
    """For a race inside a kernel, the line that the message names."""


class KernelError(GpuLabError):
    """A kernel did something that a GPU or Numba would refuse, or that has no defined result."""

    line: SourceLine | None = None
    """The kernel's line, if the message names one."""


class OutOfMemoryError(GpuLabError, MemoryError):
    """An allocation does not fit in the device's free memory."""


class GpuLabWarning(UserWarning):
    """The work goes on, but the result may not be what was meant."""
