"""What gpulab raises. Every message names the cause and the cure."""

import functools
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

from gpulab.lines import SourceLine

E = TypeVar("E", bound=Exception)
P = ParamSpec("P")
T = TypeVar("T")


class Culprit(NamedTuple):
    """A thread that an error names, and its line. Blocks and threads are counted along x first."""

    block: int
    thread: int
    line: SourceLine


class GpuLabError(Exception):
    """Something gpulab was asked to do cannot be done."""


class RaceError(GpuLabError):
    """Two accesses to the same bytes, one a write, with nothing to order them."""

    line: SourceLine | None = None
    """For a race inside a kernel, the line that the message names."""
    culprits: tuple[Culprit, ...] = ()
    """For a race inside a kernel, the thread of the later access and then that of the earlier."""


class KernelError(GpuLabError):
    """A kernel did something that a GPU or Numba would refuse, or that has no defined result."""

    line: SourceLine | None = None
    """The kernel's line, if the message names one."""
    culprits: tuple[Culprit, ...] = ()
    """The thread at fault, if that is known."""


# In the other order, Dask could not bring one back from a worker.
class OutOfMemoryError(MemoryError, GpuLabError):
    """An allocation does not fit in the device's free memory."""


class HostLimitError(GpuLabError):
    """The virtual GPU's host lacks the time or the RAM for work that a GPU could do."""


class OutOfRamError(OutOfMemoryError, HostLimitError):
    """An array of the virtual GPU does not fit in this machine's RAM."""


class GpuLabWarning(UserWarning):
    """The work goes on, but the result may not be what was meant."""


def without_our_frames(call: Callable[P, T]) -> Callable[P, T]:
    """Leave gpulab's frames out of the errors of `call`. Each names its own line or argument."""

    @functools.wraps(call)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return call(*args, **kwargs)
        except GpuLabError as error:
            error.__traceback__ = None
            raise

    return wrapper


def needing_device_array(error: E) -> E:
    """`error`, marked as a refusal of the host's array, so that a caller can offer a device's.

    CuPy refuses with errors of several types, so a class of ours cannot say this.
    """
    vars(error)["needs_device_array"] = True
    return error
