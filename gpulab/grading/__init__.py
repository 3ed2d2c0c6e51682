"""Checks for exercises, and a learner's progress through them. docs/exercises.md is the guide.

Names load on first use, so that a notebook which checks no kernel loads no virtual GPU.
"""

import importlib
from typing import TYPE_CHECKING

from gpulab.grading.isolation.shell import cell_router

if TYPE_CHECKING:
    from gpulab.grading.checks import SEED_VARIABLE, check
    from gpulab.grading.device import PROFILE_NAME
    from gpulab.grading.failure import CheckError
    from gpulab.grading.run import Run
    from gpulab.grading.tracking.table import progress
    from gpulab.grading.trial import Trial

__all__ = ["PROFILE_NAME", "SEED_VARIABLE", "CheckError", "Run", "Trial", "check", "progress"]

_HOMES = {
    "PROFILE_NAME": "device",
    "SEED_VARIABLE": "checks",
    "CheckError": "failure",
    "Run": "run",
    "Trial": "trial",
    "check": "checks",
    "progress": "tracking.table",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


cell_router()  # An exercise's first cell imports this package, and so sets its checks apart.
