"""What the engine is raced against: the hardware's ceilings, KvikIO, and a plain CuPy loop."""

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import scipy.fft

from gpulab.units import MiB

Transform = Callable[[Any], Any]

PLAIN_CHUNK_BYTES = 64 * MiB
KVIKIO_SETTINGS = list(itertools.product((8, 16, 32), (MiB, 2 * MiB, 4 * MiB, 16 * MiB)))


def link(*copies: tuple[Any, Any]) -> None:
    """Each (target, source) as one pinned copy, all at once."""
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in copies]
    for (target, source), stream in zip(copies, streams, strict=True):
        if isinstance(source, np.ndarray):
            target.set(source, stream=stream)
        else:
            source.get(out=target, stream=stream, blocking=False)
    cupy.cuda.runtime.deviceSynchronize()


def plain_write(data: np.ndarray, path: Path) -> None:
    """A new file, preallocated and written from memory, with no `fsync`."""
    raw = data.view(np.uint8)
    with open(path, "wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, raw.size)
        for start in range(0, raw.size, 4 * MiB):
            file.write(raw[start : start + 4 * MiB])


def plain_read(path: Path, threads: int = 16) -> None:
    """Read a file and keep none of it."""

    def read(first: int) -> None:
        buffer = bytearray(4 * MiB)
        for start in range(first * len(buffer), path.stat().st_size, threads * len(buffer)):
            os.preadv(file.fileno(), [buffer], start)

    with open(path, "rb") as file, ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, range(threads)))


def plain_chunks(path: Path, dtype: str) -> Iterator[Any]:
    """The loop that most people write first."""
    with open(path, "rb") as file:
        while (chunk := np.fromfile(file, dtype, PLAIN_CHUNK_BYTES // 4)).size:
            yield cupy.asarray(chunk.astype(np.float32, copy=False))


def plain_load(path: Path, target: Any) -> Any:
    for index, chunk in enumerate(plain_chunks(path, "f4")):
        target[index * PLAIN_CHUNK_BYTES // 4 :][: chunk.size] = chunk
    return target


def plain_sum(path: Path, dtype: str) -> float:
    return sum(float(chunk.sum(dtype=np.float64)) for chunk in plain_chunks(path, dtype))


def plain_to_file(path: Path, transform: Transform, out: Path) -> None:
    with open(out, "wb") as file:
        for chunk in plain_chunks(path, "f4"):
            transform(chunk).get().tofile(file)


def plain_to_array(x: np.ndarray, transform: Transform, out: np.ndarray) -> np.ndarray:
    for start in range(0, x.size, PLAIN_CHUNK_BYTES // 4):
        part = slice(start, start + PLAIN_CHUNK_BYTES // 4)
        transform(cupy.asarray(x[part])).get(out=out[part])
    return out


def kvikio_threads(threads: int) -> None:
    import kvikio.defaults

    kvikio.defaults.set("compat_mode", kvikio.CompatMode.ON)
    kvikio.defaults.set("num_threads", threads)


def kvikio_load(path: Path, target: Any, task_bytes: int) -> Any:
    """Into an array that already exists, which spares it the allocation that `load` pays for."""
    import kvikio

    with kvikio.CuFile(path, "r") as file:
        file.pread(target, task_size=task_bytes).get()
    return target


def kvikio_to_file(x: Any, transform: Transform, out: Path, task_bytes: int) -> None:
    """Written as the engine writes: a new file, preallocated, through the page cache."""
    import kvikio.defaults

    kvikio.defaults.set("auto_direct_io_write", False)
    result = transform(x)
    cupy.cuda.runtime.deviceSynchronize()
    with open(out, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, result.nbytes)
    with kvikio.CuFile(out, "r+") as file:
        file.pwrite(result, task_size=task_bytes).get()


def scipy_rfft(path: Path, dtype: str, n: int, out: Path, threads: int = 16) -> None:
    """Each thread reads, swaps, transforms and writes its own chunks."""
    chunk_bytes, size = 4 * MiB, path.stat().st_size

    def transform(start: int) -> None:
        x = np.frombuffer(os.pread(source.fileno(), chunk_bytes, start), dtype)
        spectra = scipy.fft.rfft(x.astype(np.float32).reshape(-1, n))
        os.pwrite(target.fileno(), spectra, start // (4 * n) * spectra[0].nbytes)

    with open(path, "rb") as source, open(out, "wb") as target, ThreadPoolExecutor(threads) as pool:
        os.posix_fallocate(target.fileno(), 0, size // (4 * n) * (n // 2 + 1) * 8)
        list(pool.map(transform, range(0, size, chunk_bytes)))
