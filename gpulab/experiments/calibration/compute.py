"""Kernels: memory, arithmetic, and the starting of blocks."""

from gpulab.experiments.calibration.bench import BUFFER_BYTES, CalibrationBench, excess
from gpulab.profiles.profile import Compute, Gpu
from gpulab.schedule.costs import WARP_THREADS
from gpulab.schedule.kernel_model import occupancy
from gpulab.schedule.work import KernelWork

_THREADS = 256
_ROUNDS = 1024
_WAVE_THREADS = (256, 512, 1024)
"""Smaller blocks end faster than new ones can start, which hides how long they live."""


def measure_compute(bench: CalibrationBench, gpu: Gpu) -> Compute:
    """Time each kernel in `yardsticks.cu`."""
    empty = bench.kernel_seconds(bench.yardstick("nothing", 1, 32), count=50)

    def seconds(name: str, blocks: int, threads: int, rounds: int = 0) -> float:
        return excess(bench.kernel_seconds(bench.yardstick(name, blocks, threads, rounds)), empty)

    def slots(threads: int) -> int:
        return gpu.multiprocessors * occupancy(KernelWork(1, threads), gpu).blocks

    def wave_seconds(threads: int) -> float:
        blocks = BUFFER_BYTES // 4 // threads
        return seconds("narrow_trip", blocks, threads) * slots(threads) / blocks

    def rate(name: str, counts_a_round: int = 1) -> float:
        """The slope between two lengths, which leaves out all that is not in the loop."""
        blocks = 4 * slots(_THREADS)
        short, long = (seconds(name, blocks, _THREADS, n * _ROUNDS) for n in (1, 3))
        counts = 2 * _ROUNDS * counts_a_round * blocks * _THREADS / WARP_THREADS
        return counts / excess(long, short)

    return Compute(
        memory_rate=2 * BUFFER_BYTES / seconds("wide_trip", BUFFER_BYTES // 16 // 256, 256),
        kernel_seconds=empty,
        block_rate=500_000 / seconds("nothing", 500_000, 32),
        wave_seconds=tuple((float(threads), wave_seconds(threads)) for threads in _WAVE_THREADS),
        operation_seconds=seconds("float32_chain", 1, 32, 100_000) / 100_000,
        float32_rate=rate("float32_chain"),
        float64_rate=rate("float64_chain"),
        integer_rate=rate("integer_chain"),
        special_rate=rate("special_chain"),
        sector_rate=rate("scattered_sectors", WARP_THREADS),
        wavefront_rate=rate("one_bank"),
        constant_rate=rate("scattered_constants"),
    )
