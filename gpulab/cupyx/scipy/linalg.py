"""`cupyx.scipy.linalg`: LU factors, triangular systems and special matrices."""

import scipy.linalg

from gpulab.cupy._core import kinds
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import LaunchRule, derive, inexact, like

_TABLE = [
    (LaunchRule(kinds.SOLVER, like("b", inexact), "a b"), "lu_solve solve_triangular"),
    (LaunchRule(kinds.SOLVER, like("A", inexact), "A"), "expm"),
    (LaunchRule(kinds.SOLVER), "lu lu_factor"),
    (
        LaunchRule(kinds.FILL),
        """
        block_diag circulant companion convolution_matrix dft fiedler fiedler_companion hadamard
        hankel helmert hilbert khatri_rao leslie toeplitz
        """,
    ),
]

_FUNCTIONS = derive(scipy.linalg, _TABLE)
globals().update(_FUNCTIONS)
__all__ = [*_FUNCTIONS]
forward_on_gpu(__name__)
