"""The running notebook: its folder, and the code behind the names that it has defined."""

import builtins
import linecache
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType

from gpulab.grading.tracking.definitions import Definition, definitions_in


@dataclass(frozen=True)
class NotebookSession:
    folder: Path
    names: Mapping[str, object]
    history: Sequence[str]
    """The cells that were run, oldest first."""

    def runs(self, notebook: Path) -> bool:
        """Whether Jupyter says that it started this session for `notebook`."""
        return Path(str(self.names.get("__session__", ""))).name == notebook.name

    def has(self, name: str) -> bool:
        return name in self.names or hasattr(builtins, name)

    def definition(self, name: str) -> Definition | None:
        """The code that gave `name` the value that it has now."""
        if name not in self.names:
            return None
        sources = list(self.history)
        # A function knows its cell. The history also has cells that failed before their `def`.
        function = getattr(self.names[name], "py_func", self.names[name])
        if isinstance(function, FunctionType) and function.__globals__ is self.names:
            sources.append("".join(linecache.getlines(function.__code__.co_filename)))
        cells = map(definitions_in, reversed(sources))
        return next((cell[name] for cell in cells if name in cell), None)


def current_session() -> NotebookSession | None:
    """The session of the IPython that is running this, if there is one."""
    ipython = sys.modules.get("IPython")
    if not (shell := ipython and ipython.get_ipython()):
        return None
    return NotebookSession(
        Path(shell.starting_dir), shell.user_ns, shell.history_manager.input_hist_raw
    )
