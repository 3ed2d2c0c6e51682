"""What `import numba` gives in an exercise: Numba, with gpulab's `cuda` in place of its own."""

import importlib

from gpulab import cuda

__all__ = ["cuda"]


def __getattr__(name: str) -> object:
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return getattr(importlib.import_module("numba"), name)
