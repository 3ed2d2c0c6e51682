"""Kernels that are neither read nor measured while the timing model is being changed."""
