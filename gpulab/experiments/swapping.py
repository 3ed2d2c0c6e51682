"""Where to swap the bytes of big-endian data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.experiments.bench import Bench, blocks_for, random_floats, require_close
from gpulab.experiments.settings import Setting, Some, powers_of_two
from gpulab.experiments.sweep import BANDWIDTH, Experiment
from gpulab.experiments.table import Row, Table
from gpulab.experiments.timing import host_time, kernel_time, with_rate
from gpulab.kernels.byte_order import swap_words
from gpulab.units import GiB, MiB, Size

_LARGEST_FOR_PYTHON = MiB


def byte_swap(*, method: Some[str] = None, size: Some[Size] = None) -> Table:
    """Float32 swapped by a "python_loop", by "numpy", or on the "gpu", where it was going anyway.

    "gpu_with_copies" adds a pinned upload and download, for data that was not.
    """
    return BYTE_SWAP.run(method=method, size=size)


def check(bench: Bench, method: str) -> None:
    """Compare with NumPy's reading of a ragged number of big-endian floats."""
    values = random_floats(1001)
    words = bench.host_array(values.size, np.uint32, "pinned")
    words[:] = values.astype(">f4").view(np.uint32)
    gpu = bench.upload(words)
    _swapper(bench, method, words, gpu)()
    bench.device.synchronize()
    swapped = gpu.get() if method == "gpu" else np.array(words)
    require_close(f"The swap by {method}", swapped.view("<f4"), values, tolerance=0)


def _swap_in_python(words: np.ndarray) -> None:
    data = words.data.cast("B")
    for i in range(0, len(data), 4):
        data[i], data[i + 1], data[i + 2], data[i + 3] = (
            data[i + 3],
            data[i + 2],
            data[i + 1],
            data[i],
        )


def _swapper(bench: Bench, method: str, words: np.ndarray, gpu: Any) -> Callable[[], object]:
    def on_gpu() -> None:
        bench.launch(swap_words, blocks_for(gpu.size, 256), 256, gpu)

    def with_copies() -> None:
        bench.copy(gpu, words)
        on_gpu()
        bench.copy(words, gpu)

    methods: dict[str, Callable[[], object]] = {
        "python_loop": lambda: _swap_in_python(words),
        "numpy": lambda: words.byteswap(inplace=True),
        "gpu": on_gpu,
        "gpu_with_copies": with_copies,
    }
    return methods[method]


def _words(bench: Bench, size: int) -> tuple[np.ndarray, Any]:
    words = bench.host_array(size // 4, np.uint32, "pinned")
    words[:] = random_floats(words.size).view(np.uint32)
    return words, bench.upload(words)


def _measure(bench: Bench, method: str, size: int) -> Row:
    bench.once(check, method)
    words, gpu = bench.once(_words, size)
    swap = _swapper(bench, method, words, gpu)
    if method == "gpu":
        return with_rate(kernel_time(bench, swap), words.nbytes)
    return with_rate(host_time(bench, swap, wait=method == "gpu_with_copies"), words.nbytes)


def _too_slow(case: Row) -> str | None:
    if case["method"] == "python_loop" and case["size"] > _LARGEST_FOR_PYTHON:
        return "The Python loop is timed only up to 1 MiB, since it is so slow: compare the rates."
    return None


BYTE_SWAP = Experiment(
    name="byte_swap",
    title="Swapping the bytes of float32",
    settings=(
        Setting("method", ("python_loop", "numpy", "gpu", "gpu_with_copies")),
        Setting("size", powers_of_two(12, 26, 2), (4, 2 * GiB), "bytes"),
    ),
    results=BANDWIDTH,
    measure=_measure,
    refusal=_too_slow,
)
