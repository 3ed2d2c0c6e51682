"""The chunk pipeline as a learner writes it. The pipeline explorer runs and shows this source."""

import numpy as np

import gpulab
from gpulab import cuda


@cuda.jit
def busy(x: np.ndarray, rounds: int) -> None:
    i = cuda.grid(1)
    if i < x.size:
        value, done = x[i], 0
        while done < rounds:  # Numba compiles this to a tighter loop than `for`
            value = value * np.float32(0.999) + np.float32(0.001)
            done += 1
        x[i] = value


def depth_first(data: np.ndarray, chunk: int, streams: list, block: int, rounds: int) -> None:
    buffers = [cuda.device_array(chunk, np.float32) for _ in streams]
    # A dry run goes through the first turns of a long loop, and works out the rest.
    for start in gpulab.extrapolate(range(0, data.size, chunk)):
        part, turn = data[start : start + chunk], start // chunk % len(streams)
        on_gpu, stream = buffers[turn][: part.size], streams[turn]
        on_gpu.copy_to_device(part, stream=stream)
        busy[(part.size + block - 1) // block, block, stream](on_gpu, rounds)
        on_gpu.copy_to_host(part, stream=stream)
    cuda.synchronize()


def breadth_first(data: np.ndarray, chunk: int, streams: list, block: int, rounds: int) -> None:
    buffers = [cuda.device_array(chunk, np.float32) for _ in streams]
    # A dry run goes through the first turns of a long loop, and works out the rest.
    for first in gpulab.extrapolate(range(0, data.size, chunk * len(streams))):
        parts = (data[start : start + chunk] for start in range(first, data.size, chunk))
        batch = [(s, b[: p.size], p) for s, b, p in zip(streams, buffers, parts, strict=False)]
        for stream, on_gpu, part in batch:
            on_gpu.copy_to_device(part, stream=stream)
        for stream, on_gpu, part in batch:
            busy[(part.size + block - 1) // block, block, stream](on_gpu, rounds)
        for stream, on_gpu, part in batch:
            on_gpu.copy_to_host(part, stream=stream)
    cuda.synchronize()


LOOPS = {"depth": depth_first, "breadth": breadth_first}
