"""Copies as a learner writes and times them, in lesson 02. Its explorer runs and shows this source.

They are measured on a GPU and predicted without one, so they agree with the learner's own cells.
"""

import statistics
from collections.abc import Callable

import numpy as np

from gpulab import cuda


def timed(work: Callable[[], object], repeats: int = 5) -> float:
    start, end, runs = cuda.event(), cuda.event(), []
    work()  # warm up
    for _ in range(repeats):
        start.record()
        work()
        end.record()
        end.synchronize()
        runs.append(start.elapsed_time(end) / 1000)
    return statistics.median(runs)


def upload_seconds(host: np.ndarray, repeats: int = 5) -> float:
    on_gpu = cuda.device_array_like(host)
    return timed(lambda: on_gpu.copy_to_device(host), repeats)


def download_seconds(host: np.ndarray, repeats: int = 5) -> float:
    on_gpu = cuda.to_device(host)
    return timed(lambda: on_gpu.copy_to_host(host), repeats)


@cuda.jit
def saxpy(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i] + y[i]


def saxpy_seconds(
    x: np.ndarray, y: np.ndarray, steps: int, copies: bool, repeats: int = 5
) -> float:
    x_gpu, y_gpu = cuda.to_device(x), cuda.to_device(y)

    def round_trip() -> None:
        if copies:
            x_gpu.copy_to_device(x)
            y_gpu.copy_to_device(y)
        for _ in range(steps):
            saxpy[(x.size + 255) // 256, 256](np.float32(0.5), x_gpu, y_gpu)
        if copies:
            y_gpu.copy_to_host(y)
        else:
            cuda.synchronize()

    return timed(round_trip, repeats)
