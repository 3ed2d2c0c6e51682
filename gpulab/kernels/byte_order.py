"""Big-endian to little-endian, and back."""

import numpy as np

from gpulab import cuda


@cuda.jit
def swap_words(words: np.ndarray) -> None:
    """Give it floats viewed as uint32. As floats, swapped bytes could be flushed to zero."""
    i = cuda.grid(1)
    if i < words.size:
        w = words[i]
        words[i] = (w & 0xFF) << 24 | (w & 0xFF00) << 8 | (w >> 8) & 0xFF00 | w >> 24
