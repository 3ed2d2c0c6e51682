"""A `jit.rawkernel` becomes C++, where some of Python's names are reserved."""

import numpy as np

from gpulab import cupy as cp
from gpulab import cupyx


def test_a_kernel_may_be_named_by_a_keyword_of_cpp(virtual):
    jit = cupyx.jit

    @jit.rawkernel()
    def union(a, b):
        a[jit.threadIdx.x] |= b[jit.threadIdx.x]

    a = cp.asarray([1, 2], np.int32)
    union[1, 2](a, cp.asarray([4, 4], np.int32))
    assert a.tolist() == [5, 6]
