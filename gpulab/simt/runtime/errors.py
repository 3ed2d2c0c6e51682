"""The kinds of `KernelError` that a caller may need to tell apart."""

from typing import TypeVar

from gpulab.errors import Culprit, KernelError, RaceError
from gpulab.lines import SourceLine

_Error = TypeVar("_Error", bound=KernelError | RaceError)


class CompileError(KernelError):
    """A kernel cannot be compiled."""


class OutOfBoundsError(KernelError):
    """A thread used an index that lies outside its array."""


class UninitializedReadError(KernelError):
    """A thread read shared memory that nothing has written."""


class BarrierError(KernelError):
    """Some threads wait at a barrier that others do not reach."""


class KernelRaisedError(KernelError):
    """A thread ran a `raise` statement, or failed an `assert`."""

    exception_type: type[BaseException] = AssertionError
    """The class that the kernel names, such as `NotImplementedError`."""


class WorkBudgetError(KernelError):
    """A launch needs more steps than the work budget allows."""

    problem = ""
    """The message without its advice on how to raise the budget."""


def at_line(error: _Error, line: SourceLine | None, *culprits: Culprit) -> _Error:
    """`error`, marked with the line of the kernel and the threads that its message names."""
    error.line, error.culprits = line, culprits
    return error
