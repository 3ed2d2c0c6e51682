"""A class's submissions, through nbgrader. This package needs the `instructor` extra.

`steps/` plugs into nbgrader's own converters, so its commands and pages behave as `gpulab grade`
does. The rest finds the submissions, gives each a process, and writes the results.
"""

import importlib.util

from gpulab.errors import GpuLabError

if importlib.util.find_spec("nbgrader") is None:
    raise GpuLabError(
        "This needs nbgrader, which is not installed. In a clone, run `python3 start.py --extra "
        'instructor setup`; in an environment of your own, `pip install "nbgrader>=0.9.5"`.'
    )

from gpulab.grading.classroom.settings import configure

__all__ = ["configure"]
