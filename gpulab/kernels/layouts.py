"""The sum of each item's first few fields, with the items laid out in two ways."""

import numpy as np

from gpulab import cuda


@cuda.jit
def sum_structs(structs: np.ndarray, used: int, out: np.ndarray) -> None:
    """An array of structs: an item's fields lie together, so a warp's loads lie a struct apart."""
    i = cuda.grid(1)
    if i < out.size:
        total = np.float32(0)
        for field in range(used):
            total += structs[i, field]
        out[i] = total


@cuda.jit
def sum_arrays(arrays: np.ndarray, used: int, out: np.ndarray) -> None:
    """A struct of arrays: a field's items lie together, and so do a warp's loads."""
    i = cuda.grid(1)
    if i < out.size:
        total = np.float32(0)
        for field in range(used):
            total += arrays[field, i]
        out[i] = total
