"""`cupyx.scipy.stats`: the few statistics that CuPy has."""

import scipy.stats

from gpulab.cupy._core import kinds
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import LaunchRule, derive, inexact, like

_SEVERAL = kinds.REDUCTION.launching(kernels=8)
_TABLE = [
    (LaunchRule(_SEVERAL), "boxcox_llf entropy zmap"),
    (LaunchRule(_SEVERAL, like("a", inexact)), "zscore"),
    (LaunchRule(kinds.SORT), "trim_mean"),
]

_FUNCTIONS = derive(scipy.stats, _TABLE)
globals().update(_FUNCTIONS)
__all__ = [*_FUNCTIONS]
forward_on_gpu(__name__)
