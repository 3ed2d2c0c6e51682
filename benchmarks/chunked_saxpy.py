"""A learner's own chunked SAXPY on the virtual GPU, every check on, beside NumPy's.

python -m benchmarks.chunked_saxpy

Each size runs in a fresh process, so that its peak memory is its own. Needs `resource` (Unix).
"""

import multiprocessing
import resource
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import gpulab
from gpulab import cuda
from gpulab.units import MiB, format_seconds, format_size

CHUNK_ITEMS = MiB
STREAMS = 3
BLOCK_THREADS = 256
A = np.float32(2)


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i] + y[i]


@cuda.jit
def heavy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        value = y[i]
        for _ in range(2000):
            value = a * value + x[i]
        y[i] = value


def pipeline(kernel: Any, x: np.ndarray, y: np.ndarray) -> None:
    """The host waits only at the end, so the checker holds every copy at once."""
    ring = [
        (cuda.stream(), cuda.device_array(CHUNK_ITEMS, "f4"), cuda.device_array(CHUNK_ITEMS, "f4"))
        for _ in range(STREAMS)
    ]
    for chunk, start in enumerate(range(0, x.size, CHUNK_ITEMS)):
        stream, d_x, d_y = ring[chunk % STREAMS]
        part, n = slice(start, start + CHUNK_ITEMS), min(CHUNK_ITEMS, x.size - start)
        d_x[:n].copy_to_device(x[part], stream=stream)
        d_y[:n].copy_to_device(y[part], stream=stream)
        kernel[-(-n // BLOCK_THREADS), BLOCK_THREADS, stream](A, d_x[:n], d_y[:n])
        d_y[:n].copy_to_host(y[part], stream=stream)
    cuda.synchronize()


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def checked_run(nbytes: int) -> str:
    with gpulab.use("virtual"):
        x, y = (cuda.pinned_array(nbytes // 4, "f4") for _ in "xy")
        rng = np.random.default_rng(0)
        for array in (x, y):
            rng.random(dtype=np.float32, out=array)
        expected = np.empty(x.size, "f4")
        numpy_seconds = min(
            timeit.repeat(lambda: np.add(np.multiply(A, x, expected), y, expected), number=1)
        )
        start, cpu_start = time.perf_counter(), time.process_time()
        with gpulab.trace():
            pipeline(saxpy, x, y)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    if not np.array_equal(y, expected):
        raise SystemExit("The virtual GPU's result is not NumPy's.")
    return (
        f"{format_size(nbytes):>8} an array: {seconds:5.2f} s ({cpu:.2f} s of CPU), "
        f"{seconds / numpy_seconds:.0f} times NumPy's; peak memory {format_size(peak_bytes())}"
    )


def dry_run(nbytes: int) -> str:
    start, cpu_start = time.perf_counter(), time.process_time()
    with gpulab.use("virtual"), gpulab.trace(dry_run=True) as timeline:
        pipeline(heavy, *(cuda.pinned_array(nbytes // 4, "f4") for _ in "xy"))
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    return (
        f"{format_size(nbytes):>8} dry run, 2,000 operations an item: {seconds:.2f} s ({cpu:.2f} s "
        f"of CPU) to predict {format_seconds(timeline.seconds)} on {timeline.source}; peak memory "
        f"{format_size(peak_bytes())}"
    )


def alone(job: Callable[[int], str], nbytes: int) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, nbytes).result()


if __name__ == "__main__":
    print("Measured on this machine's CPU. Memory includes x, y and NumPy's answer.")
    for size in (64, 128, 256):
        print(alone(checked_run, size * MiB))
    print(alone(dry_run, 256 * MiB))
