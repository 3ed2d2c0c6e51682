"""An IPython extension that has the browser's kernel act as the lessons expect of ipykernel."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

_CUPY = "In the browser, gpulab stands in for CuPy. Run `%load_ext gpulab` before this import."
_STAND_INS = {
    "cupy": _CUPY,
    "cupyx": _CUPY,
    "numba": (
        "The browser has no Numba. After `%load_ext gpulab`, gpulab stands in for its `cuda` and "
        "for types such as `float32`. Leave out the rest, such as `njit`."
    ),
}
_MISSING = (
    "This needs {}, which the browser does not have: it has Python's own library, NumPy and "
    "gpulab. Check the spelling, or run the notebook on a computer where gpulab is installed."
)
_NO_SHELL = "The browser has no shell and can install nothing, so this was skipped: {}"


def load_ipython_extension(shell: "InteractiveShell") -> None:
    def note_folder() -> None:
        """The kernel moves to the notebook's folder only after IPython has noted where it is."""
        shell.starting_dir = os.getcwd()
        shell.events.unregister("pre_execute", note_folder)

    shell.events.register("pre_execute", note_folder)
    shell.events.register("post_run_cell", _explain_missing_package)
    vars(shell)["system"] = _skip_command
    shell.Completer.use_jedi = False  # It would add 5,000 files to each start.
    # Each look at the notebook's folder is a request to the page, so imports look there last.
    sys.path[:] = [*filter(None, sys.path), ""]


def _explain_missing_package(result: "ExecutionResult | None") -> None:
    error = result.error_in_exec if result else None
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        if package not in sys.modules or package == "plotly":  # The site has only plotly's script.
            print(_STAND_INS.get(package, _MISSING.format(package)), file=sys.stderr)


def _skip_command(command: str) -> None:
    """A notebook from elsewhere often starts with `!pip install`, and runs without it."""
    print(_NO_SHELL.format(command), file=sys.stderr)
