"""Telling the virtual GPU that a notebook cell has failed."""

import weakref
from typing import TYPE_CHECKING

from gpulab.devices.virtual.state import DeviceState
from gpulab.lines import ipython_shell

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult


def recover_after_failed_cells(state: DeviceState) -> None:
    """Count pending work as done after a cell that ends in an error, while `state` lives.

    That cell never reached its waits, and the next one should not be blamed for it.
    """
    if (shell := ipython_shell()) is None:
        return
    recover = weakref.WeakMethod(state.recover)

    def after_cell(result: "ExecutionResult | None") -> None:
        if (method := recover()) is None:
            shell.events.unregister("post_run_cell", after_cell)
        elif result is None or not result.success:
            method()

    shell.events.register("post_run_cell", after_cell)
