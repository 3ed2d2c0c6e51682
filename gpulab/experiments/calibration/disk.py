"""Files: written, read from the page cache, and read from the disk."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_size

_PIECE_BYTES = 4 * MiB


class FileRates(NamedTuple):
    """Bytes a second, named as in a profile."""

    read_rate: float
    parallel_read_rate: float
    write_rate: float
    cold_read_rate: float | None


def measure_files(buffer: np.ndarray, threads: int) -> FileRates:
    """Time a scratch file as large as `buffer`, which is overwritten."""
    pieces = np.split(buffer, max(1, buffer.nbytes // _PIECE_BYTES))
    # Zeros would flatter a file system that compresses.
    noise = np.random.default_rng(0).integers(0, 256, pieces[0].size, np.uint8)
    for piece in pieces:
        piece[:] = noise
    try:
        with tempfile.TemporaryDirectory(prefix="gpulab-") as folder:
            path = Path(folder, "scratch")
            write = statistics.median(_write_rate(path, pieces) for _ in range(3))
            one = _read_rate(path, pieces, 1, passes=4)
            many = statistics.median(_read_rate(path, pieces, threads, passes=4) for _ in range(7))
            cold = _read_rate(path, pieces, threads) if _drop_from_cache(path) else None
    except OSError as error:
        raise GpuLabError(
            f"Calibration needs {format_size(buffer.nbytes)} in {tempfile.gettempdir()} "
            f"({error.strerror}). Set TMPDIR to a folder with room."
        ) from error
    # A folder that lives in memory accepts the request to drop a file, and ignores it.
    return FileRates(one, max(one, many), write, cold if cold and cold < many / 2 else None)


def _write_rate(path: Path, pieces: list[np.ndarray]) -> float:
    path.unlink(missing_ok=True)
    nbytes = sum(piece.nbytes for piece in pieces)
    start = time.perf_counter()
    with path.open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, nbytes)
        for piece in pieces:
            file.write(piece.data)
    return nbytes / (time.perf_counter() - start)


def _read_rate(path: Path, pieces: list[np.ndarray], threads: int, passes: int = 1) -> float:
    def read_share(first: int) -> int:
        nbytes = 0
        with path.open("rb", buffering=0) as file:
            for index in list(range(first, len(pieces), threads)) * passes:
                file.seek(index * pieces[0].nbytes)
                nbytes += file.readinto(pieces[first].data)
        return nbytes

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        nbytes = sum(pool.map(read_share, range(threads)))
    return nbytes / (time.perf_counter() - start)


def _drop_from_cache(path: Path) -> bool:
    if not hasattr(os, "posix_fadvise"):
        return False
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return True
