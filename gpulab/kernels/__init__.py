"""Kernels: `.py` files for Numba, `.cu` files for CUDA C."""
