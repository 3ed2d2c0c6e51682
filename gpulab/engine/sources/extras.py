"""Libraries that only some formats need."""

import importlib
from types import ModuleType

from gpulab.errors import GpuLabError


def import_extra(module: str, extra: str, need: str) -> ModuleType:
    """Import `module`, or say how to install it. `need` is a clause that says why it is wanted."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError):  # soundfile raises OSError where libsndfile is missing.
        package = module.partition(".")[0]
        raise GpuLabError(
            f"{need}, and reading it needs {package}. Run `pip install {package}`, or "
            f"`python3 start.py --extra {extra} setup` in the gpulab folder."
        ) from None
