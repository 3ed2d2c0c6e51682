"""The engine's kernels. Each function returns a launch: the CUDA C, and its NumPy twin."""
