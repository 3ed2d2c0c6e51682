"""Warnings about a source or an output."""

import warnings

from gpulab.errors import GpuLabWarning
from gpulab.lines import calling_line


def warn(message: str) -> None:
    """At the caller's own line, and each time: a cell that is run again loses its old output."""
    line = calling_line()
    place = (line.file, line.number) if line else (__file__, 0)
    warnings.warn_explicit(message, GpuLabWarning, *place)
