"""Random look-ups in a table that fits the L1 cache, the L2 cache, or neither."""

import numpy as np

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda


@cuda.jit
def look_up(table, indices, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = table[indices[i]]


def in_table(name: str, table_bytes: int) -> Case:
    def make(rng: np.random.Generator, size: int) -> tuple:
        table = np.arange(table_bytes // 4, dtype=np.int32)
        return table, rng.integers(0, table.size, size, np.int32), np.zeros(size, np.int32)

    job = Job("look_up", make, lambda table, indices, _: table[indices], 2**24, 1000)
    return Case(name, job, look_up, per_item())


CASES = [
    in_table("look_up_4_kib", 4 * 2**10),
    in_table("look_up_8_mib", 8 * 2**20),
    in_table("look_up_256_mib", 256 * 2**20),
]
