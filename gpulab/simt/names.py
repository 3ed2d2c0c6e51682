"""Moved to `gpulab.simt.numba.names`."""

from typing import Any

from gpulab.simt.numba import names


def __getattr__(name: str) -> Any:
    return getattr(names, name)
