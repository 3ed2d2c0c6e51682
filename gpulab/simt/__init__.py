"""Runs Numba CUDA kernels on the CPU, counts their memory traffic and checks them for faults."""

from gpulab.simt.budget import work_budget
from gpulab.simt.kernel import Kernel
from gpulab.simt.limits import Dim3, check_arguments, launch_shape

__all__ = ["Dim3", "Kernel", "check_arguments", "launch_shape", "work_budget"]
