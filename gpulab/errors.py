"""What gpulab raises. Every message names the cause and the cure."""


class GpuLabError(Exception):
    """Something gpulab was asked to do cannot be done."""


class RaceError(GpuLabError):
    """Two accesses to the same bytes, one a write, with nothing to order them."""


class KernelError(GpuLabError):
    """A kernel did something that a GPU or Numba would refuse, or that has no defined result."""


class OutOfMemoryError(GpuLabError, MemoryError):
    """An allocation does not fit in the device's free memory."""


class GpuLabWarning(UserWarning):
    """The work goes on, but the result may not be what was meant."""
