"""The code that an explorer offers: a whole notebook cell that gives what the explorer shows."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

_IMPORTS = {
    "statistics.": "import statistics",
    "Callable[": "from collections.abc import Callable",
    "np.": "import numpy as np",
    "gpulab.": "import gpulab",
    "cuda.": "from gpulab import cuda",
    "experiments.": "from gpulab import experiments",
}


def cell(*parts: str) -> str:
    """`parts`, under the imports that they use."""
    body = "\n\n\n".join(part.strip() for part in parts if part)
    imports = [line for sign, line in _IMPORTS.items() if sign in body]
    return "\n".join(imports) + f"\n\n\n{body}\n"


def source_of(function: Any) -> str:
    """The text of one of the kit's functions or kernels."""
    return inspect.getsource(getattr(function, "py_func", function))


def in_cuda_c(source: str) -> str:
    """A kernel that Python cannot run, as a comment."""
    return textwrap.indent(f"The kernel, in CUDA C:\n{source}", "# ", lambda _: True)


def call(experiment: Callable[..., object], **settings: object) -> str:
    """The line that runs `experiment`, and keeps its table as `table`."""
    arguments = "".join(f"    {name}={value!r},\n" for name, value in settings.items())
    return f"table = experiments.{experiment.__name__}(\n{arguments})\ntable"
