"""Kernels as courses teach them and learners write them, in groups of rivals.

The set "open" may be studied while the timing model is changed. The set "held_out" is measured
only once the model is frozen, so it shows how the model does on kernels that did not shape it.
The later sets have the same use, and were written without sight of the model. The set "targeted"
is the exception: it seeks out the kinds of kernel that the model finds hardest.
"""

import importlib

from benchmarks.classroom_kernels.case import Case

SETS = {
    "open": (
        "reductions", "scans", "histograms", "matmuls", "transposes", "stencils", "sorts",
        "sparse", "nbody", "monte_carlo", "gathers", "saxpy", "arithmetic",
        "rows", "searches", "numerics", "groups",
    ),
    "held_out": ("held_out.images", "held_out.signals", "held_out.tables", "held_out.networks"),
    "unseen": ("unseen.physics", "unseen.algebra", "unseen.ordering", "unseen.counting"),
    "fresh": ("fresh.vectors", "fresh.pictures", "fresh.lists", "fresh.chance"),
    "final": ("final.grids", "final.neighbours", "final.puzzles", "final.trees"),
    "targeted": ("targeted.loops", "targeted.spaces"),
}  # fmt: skip


def cases(set_name: str) -> list[Case]:
    """The cases of one set. Rivals are next to one another."""
    modules = (importlib.import_module(f"{__name__}.{family}") for family in SETS[set_name])
    return [case for module in modules for case in module.CASES]
