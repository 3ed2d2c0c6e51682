"""nbgrader's commands and pages read this file. Copy it beside a `solutions/` of your own."""

from gpulab.grading.classroom import configure

c = globals()["c"]  # nbgrader runs this file with its settings in `c`.
configure(c)
