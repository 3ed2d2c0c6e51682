"""The engine on default settings, beside its ceilings and peers in the same run.

    python benchmarks/engine_speed.py [--size 2GiB] [--folder DIR] [JOB ...]

Needs a GPU, Linux and KvikIO. Rivals take turns, so that a slow spell of the host hits them
alike. Times are whole calls on the host's clock, and every result is checked.
"""

import argparse
import itertools
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import engine_peers as peers
import numpy as np

import gpulab
from gpulab import ops
from gpulab.devices.base import Device
from gpulab.units import MiB, format_size, parse_size

Rival = Callable[[], Any]
FFT_SIZE = 128


class Track:
    """The data, and the races over it."""

    def __init__(self, device: Device, nbytes: int, folder: Path) -> None:
        self.nbytes, self.path, self.out = nbytes, folder / "in.f32", folder / "out.bin"
        self.on_gpu = cupy.random.default_rng(0).standard_normal(nbytes // 4, cupy.float32) + 3
        self.spare = cupy.empty_like(self.on_gpu)
        self.host, self.host_out = (device.allocate_pinned(nbytes // 4, "f4") for _ in range(2))
        self.on_gpu.get(out=self.host)
        peers.plain_write(self.host, self.path)
        os.sync()  # or writing it back would compete with the races
        self.upload = partial(peers.link, (self.spare, self.host))
        self.kvikio_task_bytes = 4 * MiB
        peers.kvikio_threads(16)

    def seconds(self, rival: Rival, check: Callable[[Any], bool] | None = None) -> float:
        self.spare.fill(np.nan)
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        result = rival()
        cupy.cuda.runtime.deviceSynchronize()
        seconds = time.perf_counter() - start
        if check and not check(result):
            raise SystemExit(f"{rival} gave a wrong result.")
        self.out.unlink(missing_ok=True)
        return seconds

    def race(
        self,
        title: str,
        rivals: dict[str, Rival],
        plain: Rival,
        check: Callable[[Any], bool],
        rounds: int,
    ) -> None:
        """The first rival is the ceiling, which has no result. The plain loop runs once."""
        times: dict[str, list[float]] = {name: [] for name in rivals}
        for _ in range(rounds + 1):
            for index, (name, rival) in enumerate(rivals.items()):
                times[name].append(self.seconds(rival, check if index else None))
        first, ours = times["gpulab"][0], statistics.median(times["gpulab"][1:])
        print(f"\n{title} (gpulab's first call: {first:.3f} s)")
        times["plain CuPy loop"] = [math.nan, self.seconds(plain, check)]
        for name, (_, *later) in times.items():
            median = statistics.median(later)
            rate, low, high = (self.nbytes / t / 1e9 for t in (median, max(later), min(later)))
            ratio = "" if name == "gpulab" else f"gpulab is {median / ours:.2f} of it"
            print(f"  {name:32}{rate:6.2f} GB/s ({low:.2f} to {high:.2f})  {ratio}")

    def sweep(self, run: Callable[..., Any], grid: dict[str, tuple[Any, ...]], rounds: int) -> None:
        """The sweep's winner is timed again, since the best of many timings is a lucky one."""
        choices = [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]
        tries = 2 if rounds > 3 else 1
        best = min(
            choices, key=lambda c: min(self.seconds(partial(run, **c)) for _ in range(tries))
        )
        pairs = [(self.seconds(run), self.seconds(partial(run, **best))) for _ in range(rounds)]
        auto, tuned = map(statistics.median, zip(*pairs, strict=True))
        print(f"  auto takes {auto / tuned:.2f} of the time of the best of {len(choices)}: {best}")

    def load(self) -> None:
        def kvikio_seconds(setting: tuple[int, int]) -> float:
            peers.kvikio_threads(setting[0])
            rival = partial(peers.kvikio_load, self.path, self.spare, setting[1])
            return min(self.seconds(rival) for _ in range(3))

        threads, self.kvikio_task_bytes = min(peers.KVIKIO_SETTINGS, key=kvikio_seconds)
        peers.kvikio_threads(threads)
        ours = partial(gpulab.load, self.path, dtype="f4", progress=False)
        kvikio = f"KvikIO, {threads} threads x {format_size(self.kvikio_task_bytes)}"
        rivals = {"pinned link": self.upload, "gpulab": ours, kvikio: self.kvikio_load}
        plain = partial(peers.plain_load, self.path, self.spare)
        self.race("load", rivals, plain, partial(cupy.array_equal, self.on_gpu), rounds=15)
        self.sweep(ours, READ_SWEEP, rounds=11)

    def kvikio_load(self) -> Any:
        return peers.kvikio_load(self.path, self.spare, self.kvikio_task_bytes)

    def stats(self) -> None:
        total, swapped = float(self.on_gpu.sum(dtype=np.float64)), self.path.with_name("big.f32")
        peers.plain_write(self.host.byteswap(), swapped)
        os.sync()
        for path, dtype in ((swapped, ">f4"), (self.path, "<f4")):
            ours = partial(gpulab.process, path, ops.Stats(), dtype=dtype, progress=False)
            rivals = {"pinned link": self.upload, "gpulab": lambda ours=ours: ours().value.sum}
            plain = partial(peers.plain_sum, path, dtype)
            check = partial(math.isclose, total, rel_tol=1e-12)
            self.race(f"file of {dtype} -> Stats", rivals, plain, check, rounds=11)
        swapped.unlink()
        self.sweep(ours, READ_SWEEP, rounds=11)

    def axpb(self) -> None:
        ours = self.to_file(ops.Axpb(2, 1), lambda x: 2 * x + 1)
        self.sweep(ours, {"chunk_size": ("1MiB", "4MiB", "16MiB"), "readers": (2, 6)}, rounds=3)

    def rfft(self) -> None:
        self.to_file(ops.RFFT(FFT_SIZE), lambda x: cupy.fft.rfft(x.reshape(-1, FFT_SIZE)).ravel())

    def to_file(self, op: Any, transform: peers.Transform) -> Rival:
        expected = transform(self.on_gpu)
        written = expected.get()

        def check(_: object) -> bool:
            found = gpulab.load(self.out, dtype=expected.dtype, raw=True)
            return found.shape == expected.shape and bool(cupy.allclose(found, expected, atol=1e-3))

        def kvikio() -> None:
            peers.kvikio_to_file(self.kvikio_load(), transform, self.out, self.kvikio_task_bytes)

        ours = partial(gpulab.process, self.path, op, out=self.out, dtype="f4", progress=False)
        write = partial(peers.plain_write, written, self.out)
        rivals = {"plain write of the result": write, "gpulab": ours, "KvikIO": kvikio}
        plain = partial(peers.plain_to_file, self.path, transform, self.out)
        self.race(f"file -> {type(op).__name__} -> file", rivals, plain, check, rounds=3)
        return ours

    def pinned(self) -> None:
        def check(_: object) -> bool:
            self.spare.set(self.host_out)
            right = bool(cupy.array_equal(self.spare, 2 * self.on_gpu + 1))
            self.on_gpu.get(out=self.host_out)  # so that the next rival must write it anew
            return right

        both = partial(peers.link, (self.spare, self.host), (self.host_out, self.on_gpu))
        ours = partial(gpulab.process, self.host, ops.Axpb(2, 1), out=self.host_out)
        plain = partial(peers.plain_to_array, self.host, lambda x: 2 * x + 1, self.host_out)
        rivals = {"two-way link": both, "gpulab": ours}
        self.race("pinned -> Axpb -> pinned", rivals, plain, check, rounds=15)
        sizes = ("2MiB", "8MiB", "16MiB", "32MiB", "128MiB")
        self.sweep(ours, {"chunk_size": sizes, "streams": (2, 3, 8)}, rounds=7)


READ_SWEEP = {"chunk_size": ("4MiB", "8MiB", "16MiB", "32MiB"), "readers": (8, 12, 14, 16)}
JOBS = ("load", "stats", "pinned", "axpb", "rfft")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=" ".join(JOBS))
    parser.add_argument("--size", type=parse_size, default="2GiB")
    parser.add_argument("--folder", help="where the files go; the default is the temporary folder")
    arguments = parser.parse_args()
    with gpulab.use("cuda") as device, tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        size = format_size(arguments.size)
        print(f"Measured on {device.name}, {device.cores} cores, {size} in the page cache.")
        track = Track(device, arguments.size, Path(folder))
        for job in arguments.jobs:
            getattr(track, job)()


if __name__ == "__main__":
    main()
