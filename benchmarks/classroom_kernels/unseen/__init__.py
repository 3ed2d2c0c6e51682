"""Kernels written without sight of the timing model, to test it once it is frozen."""
