"""Runs Numba CUDA kernels on the CPU, counts their memory traffic and checks them for faults.

`compiler/` types a kernel as Numba would and turns it into Python functions, `library/` holds
what a kernel can call, and `runtime/` runs many threads at once as NumPy operations.
"""

from gpulab.simt.budget import current_budget, work_budget
from gpulab.simt.flags import Flag
from gpulab.simt.inspection import inspect_kernel
from gpulab.simt.kernel import Kernel
from gpulab.simt.launch import Outcome, run
from gpulab.simt.limits import WARP_THREADS, Dim3, check_arguments, launch_shape
from gpulab.simt.report import Counts, Report
from gpulab.simt.runtime.arguments import tuple_like
from gpulab.simt.runtime.traffic import BANK_BYTES, BANKS, SECTOR_BYTES, UNITS
from gpulab.simt.runtime.watching import WarpAccess

__all__ = [
    "BANKS",
    "BANK_BYTES",
    "SECTOR_BYTES",
    "UNITS",
    "WARP_THREADS",
    "Counts",
    "Dim3",
    "Flag",
    "Kernel",
    "Outcome",
    "Report",
    "WarpAccess",
    "check_arguments",
    "current_budget",
    "inspect_kernel",
    "launch_shape",
    "run",
    "tuple_like",
    "work_budget",
]
