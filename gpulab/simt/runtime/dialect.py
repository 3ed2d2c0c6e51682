"""How each source language spells the things that a message tells a kernel's author to use."""

from typing import NamedTuple


class Dialect(NamedTuple):
    """CUDA's built-in functions, as one language writes them."""

    syncthreads: str
    syncwarp: str
    threadfence: str
    threadfence_block: str
    atomics: str
    atomic_add: str
    counted_from: str


NUMBA = Dialect(
    "cuda.syncthreads()",
    "cuda.syncwarp()",
    "cuda.threadfence()",
    "cuda.threadfence_block()",
    "cuda.atomic",
    "cuda.atomic.add",
    "source",
)
CUDA_C = Dialect(
    "__syncthreads()",
    "__syncwarp()",
    "__threadfence()",
    "__threadfence_block()",
    "an atomic function such as atomicAdd",
    "atomicAdd",
    "PTX",
)
