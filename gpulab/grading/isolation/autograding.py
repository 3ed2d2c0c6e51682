"""What the autograder runs in a student's kernel, ahead of each cell."""

from types import CodeType

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from gpulab.grading.isolation.shell import cell_router
from gpulab.grading.saved_notebook import Role

_FOREIGN = (ImportError, OSError, UsageError)
"""A package, file or magic that the student may have had, and that this machine lacks."""


def next_cell(role: Role | None) -> None:
    """Say what the next cell is. One with no role is the student's."""
    router = cell_router()
    assert router
    router.next_role = role
    vars(router.shell).pop("run_code", None)
    if role is None:
        vars(router.shell)["run_code"] = _ForgivingRunner(router.shell).run_code


class _ForgivingRunner:
    """Runs one cell on past a statement that fails, which may stand above the answer."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._kept: dict[str, object] | None = None

    async def run_code(
        self, code: CodeType, result: ExecutionResult | None = None, *, async_: bool = False
    ) -> bool:
        """As the shell's own, which gets one statement at a time. False lets the cell go on."""
        shell = self._shell
        failed = await type(shell).run_code(shell, code, result, async_=async_)
        if self._kept:
            shell.user_ns.update(self._kept)
        elif failed and result and self._kept is None:
            # If it failed for the student too, what follows never ran, and must replace nothing.
            self._kept = {} if isinstance(result.error_in_exec, _FOREIGN) else dict(shell.user_ns)
        return False
