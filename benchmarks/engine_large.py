"""Files that are not in the cache, and files far larger than the engine's memory.

    python benchmarks/engine_large.py [--scale 1] [--folder DIR] [PART ...]

Needs a GPU that nothing else is using, Linux, and 25 GiB of disk.
"""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cupy
import engine_peers as peers
import numpy as np
import psutil

import gpulab
from gpulab import ops
from gpulab.units import GiB, MiB, format_rate, format_size

FFT_SIZE = 128


def cold(folder: Path, scale: float) -> None:
    """A dense big-endian file, straight from the disk, through an FFT into a file."""
    nbytes, path, out = int(4 * GiB * scale), folder / "in.bin", folder / "out.bin"
    rng = cupy.random.default_rng(0)
    with open(path, "wb") as file:
        for _ in range(nbytes // (16 * MiB)):
            file.write(rng.standard_normal(4 * MiB, cupy.float32).get().byteswap())
        os.fsync(file.fileno())
    ours = partial(gpulab.process, path, ops.RFFT(FFT_SIZE), out=out, dtype=">f4", progress=False)
    ours(count=MiB)  # the first call of a process loads cuFFT
    rivals: dict[str, Callable[[], object]] = {
        "the disk alone": partial(peers.plain_read, path),
        "gpulab": ours,
        "SciPy, 16 threads": partial(peers.scipy_rfft, path, ">f4", FFT_SIZE, out),
    }
    print(f"\n{format_size(nbytes)} of >f4, not in the cache -> RFFT({FFT_SIZE}) -> file")
    seconds = {}
    for name, rival in rivals.items():
        out.unlink(missing_ok=True)
        _evict(path)
        start = time.perf_counter()
        rival()
        seconds[name] = time.perf_counter() - start
        if name != "the disk alone":
            _check_frames(path, out)
    for name, taken in seconds.items():
        ratio = f"gpulab is {taken / seconds['gpulab']:.2f} of it" * (name != "gpulab")
        print(f"  {name:20}{format_rate(nbytes / taken):>12}  {ratio}")
    path.unlink()
    out.unlink()


def _evict(path: Path) -> None:
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _check_frames(path: Path, out: Path) -> None:
    frames = np.memmap(path, ">f4", "r").reshape(-1, FFT_SIZE)
    spectra = np.memmap(out, np.complex64, "r").reshape(len(frames), -1)
    rows = [0, -1, *np.random.default_rng(0).integers(len(frames), size=200)]
    expected = np.fft.rfft(frames[rows].astype(np.float64))
    np.testing.assert_allclose(spectra[rows], expected, rtol=0, atol=1e-4, equal_nan=False)


def memory(folder: Path, scale: float) -> None:
    _at_two_sizes(f"RFFT({FFT_SIZE}) -> file", _transform, folder, scale)


def summaries(folder: Path, scale: float) -> None:
    _at_two_sizes("Stats for each channel, Histogram, Spectrum, Reduce", _summarize, folder, scale)


def _at_two_sizes(title: str, job: Callable[[Path, int], str], folder: Path, scale: float) -> None:
    """Each size in a new process, so that one peak cannot hide another."""
    print(f"\nPeak memory above a process that has run 4 MiB: sparse -> {title}")
    for nbytes in (int(2 * GiB * scale), int(20 * GiB * scale)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            print(f"  {format_size(nbytes):>8}: {child.submit(job, folder, nbytes).result()}")


def _summarize(folder: Path, nbytes: int) -> str:
    path = _sparse(folder, nbytes)
    run = partial(gpulab.process, path, dtype=">f4", channels=2, progress=False)
    every = (
        ops.Stats(per_channel=True),
        ops.Histogram(256, (0, 256)),
        ops.Spectrum(FFT_SIZE, window="boxcar"),
        ops.Reduce(lambda x: float(x.max()), max),
    )
    with gpulab.use("cuda"):
        for op in every:
            run(op, count=MiB)
        results, peaks = _with_peaks(lambda: [run(op) for op in every])
    stats, (counts, _), (_, density), largest = (result.value for result in results)
    if (stats[1].sum, counts[-1], counts.sum(), largest) != (255, 1, nbytes // 4, 255):
        raise SystemExit(f"Wrong: {results}")
    np.testing.assert_array_equal(density.all(axis=0), [False, True])
    path.unlink()
    return peaks


def _transform(folder: Path, nbytes: int) -> str:
    path, out = _sparse(folder, nbytes), folder / "out.bin"
    with gpulab.use("cuda"):
        run = partial(gpulab.process, path, ops.RFFT(FFT_SIZE), dtype=">f4", progress=False)
        run(count=MiB)
        _, peaks = _with_peaks(lambda: [run(out=out)])
    last = np.memmap(out, np.complex64, "r")[-(FFT_SIZE // 2 + 1) :]
    np.testing.assert_allclose(np.abs(last), 255, rtol=1e-5)
    path.unlink()
    out.unlink()
    return peaks


def sparse(folder: Path, scale: float) -> None:
    nbytes = int(64 * GiB * scale)
    path = _sparse(folder, nbytes)
    run = partial(gpulab.process, path, ops.Stats(), dtype=">f4", progress=False)
    run(count=MiB)
    (result,), peaks = _with_peaks(lambda: [run(memory_budget="256MiB")])
    if (result.value.count, result.value.sum) != (nbytes // 4, 255):
        raise SystemExit(f"Wrong: {result.value}")
    print(f"\nSparse {format_size(nbytes)} -> Stats under a 256 MiB budget")
    print(f"  {result.wall_seconds:.1f} s, {format_rate(nbytes / result.wall_seconds)}; {peaks}")
    path.unlink()


def _sparse(folder: Path, nbytes: int) -> Path:
    """Zeros, and a last item of 255."""
    with open(folder / "sparse.bin", "wb") as file:
        file.seek(nbytes - 4)
        file.write(np.array(255, ">f4").tobytes())
    return folder / "sparse.bin"


def _with_peaks(run: Callable[[], list[gpulab.Result]]) -> tuple[list[gpulab.Result], str]:
    """Resident host memory and the driver's count of GPU memory, sampled as `run` goes."""

    def sample() -> tuple[int, int]:
        return psutil.Process().memory_info().rss, -cupy.cuda.runtime.memGetInfo()[0]

    def watch() -> None:
        while not done.wait(0.02):
            samples.append(sample())

    samples, done = [sample()], threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        results = run()
    finally:
        done.set()
        watcher.join()
    host, gpu = map(format_size, np.max(samples, axis=0) - samples[0])
    pinned = format_size(max(result.plan.pinned_bytes for result in results))
    planned = format_size(max(result.plan.device_bytes for result in results))
    return results, f"host {host} (planned {pinned}), GPU {gpu} (planned {planned})"


def main() -> None:
    parts = {part.__name__: part for part in (cold, memory, summaries, sparse)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="of every size; a power of two")
    parser.add_argument("--folder", help="where the files go; the default is the temporary folder")
    arguments = parser.parse_args()
    with gpulab.use("cuda") as device, tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        print(f"Measured on {device.name}, {device.cores} cores.")
        for name in arguments.parts:
            parts[name](Path(folder), arguments.scale)


if __name__ == "__main__":
    main()
