"""The memory system: its caches, its atomic units and its latencies."""

import math

import numpy as np

from gpulab.experiments.calibration.bench import BUFFER_BYTES, CalibrationBench, excess
from gpulab.profiles.profile import Curve, Gpu, MemorySystem
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS
from gpulab.units import KiB, MiB

_THREADS = 256
_WORD_BYTES = 4
_TABLES = (4 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB, 16 * MiB, 32 * MiB, 64 * MiB, BUFFER_BYTES)
_BINS = (_WORD_BYTES, 128, KiB, 4 * KiB, 64 * KiB, MiB, 16 * MiB, BUFFER_BYTES)
_LANES_A_BIN = 4


def measure_memory(bench: CalibrationBench, gpu: Gpu) -> MemorySystem:
    """Time each `SPREAD` kernel in `yardsticks.cu`."""
    blocks = gpu.multiprocessors * gpu.threads_per_multiprocessor // _THREADS
    warps = blocks * _THREADS // WARP_THREADS
    in_l2 = 1 << int(math.log2(gpu.l2_bytes / 4))

    def a_round(name: str, nbytes: int, rounds: int, shape: tuple[int, int]) -> float:
        """The slope between two lengths, which leaves out all that is not in the loop."""
        words = (np.uint32(nbytes // _WORD_BYTES),) * bool(nbytes)
        launches = (bench.yardstick(name, *shape, n * rounds, *words) for n in (1, 3))
        short, long = (bench.kernel_seconds(launch, count=1) for launch in launches)
        return excess(long, short) / (2 * rounds)

    def a_request(name: str, nbytes: int, rounds: int = 32) -> float:
        return a_round(name, nbytes, rounds, (blocks, _THREADS)) / warps

    def atomics(name: str) -> Curve:
        return tuple((max(n, SECTOR_BYTES), a_request(name, n, 4) / _passes(n)) for n in _BINS)

    def shared_rate(name: str) -> float:
        return _LANES_A_BIN / a_request(name, WARP_THREADS // _LANES_A_BIN * _WORD_BYTES)

    bench.device.copy(bench.memory, np.zeros(BUFFER_BYTES, np.uint8), bench.stream)
    return MemorySystem(
        l1_seconds=a_round("pointer_chase", 4 * KiB, 4096, (1, 1)),
        l2_seconds=a_round("pointer_chase", MiB, 4096, (1, 1)),
        main_seconds=a_round("pointer_chase", BUFFER_BYTES, 256, (1, 1)),
        barrier_seconds=a_round("barriers", 0, 4096, (1, _THREADS)),
        l2_load_rate=WARP_THREADS * _WORD_BYTES / SECTOR_BYTES / a_request("orderly_loads", in_l2),
        partial_store_rate=WARP_THREADS / a_request("partial_stores", in_l2),
        gather_seconds=tuple(
            (n, a_request("gather", n) / _distinct(n // SECTOR_BYTES)) for n in _TABLES
        ),
        integer_atomic_seconds=atomics("integer_atomics"),
        float_atomic_seconds=atomics("float_atomics"),
        shared_integer_atomic_rate=shared_rate("shared_integer_atomics"),
        shared_float_atomic_rate=shared_rate("shared_float_atomics"),
    )


def _distinct(places: int) -> float:
    """How many different places the lanes of a warp are expected to choose, at random."""
    return places * (1 - (1 - 1 / places) ** WARP_THREADS)


def _passes(nbytes: int) -> float:
    """A warp's passes at random words: see `KernelWork.integer_atomics`."""
    sectors, words = max(nbytes // SECTOR_BYTES, 1), nbytes // _WORD_BYTES
    return _distinct(sectors) + WARP_THREADS - _distinct(words)
