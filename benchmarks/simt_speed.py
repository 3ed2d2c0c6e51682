"""How fast the virtual GPU runs kernels, with race and bounds checks on. Needs no GPU.

python benchmarks/simt_speed.py
"""

import argparse
import os
import statistics
import subprocess
import sys
import threading
import time

import numpy as np
import psutil

import gpulab
from gpulab.units import MiB

if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
    from numba import cuda
else:
    from gpulab import cuda

TILE = 32
CHUNK_ITEMS = 1 << 20
BLOCK = 256


@cuda.jit
def transpose(x, y):
    tile = cuda.shared.array((TILE, TILE), np.float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    bx, by = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    tile[ty, tx] = x[by + ty, bx + tx]
    cuda.syncthreads()
    y[bx + ty, by + tx] = tile[tx, ty]


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = a * x[i] + y[i]


def transposed_threads_a_second(side: int) -> float:
    """The median of five launches, after one that is not timed."""
    x = np.random.default_rng(0).random((side, side), np.float32)
    on_device, result = cuda.to_device(x), cuda.device_array_like(x)
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        transpose[(side // TILE,) * 2, (TILE, TILE)](on_device, result)
        cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    np.testing.assert_array_equal(result.copy_to_host(), x.T)
    return x.size / statistics.median(seconds[1:])


def chunked_saxpy(mebibytes: int) -> str:
    """SAXPY over two pinned arrays of this size each, in chunks on three streams."""
    peak = PeakMemory()
    start = time.perf_counter()
    x, y = (cuda.pinned_array(mebibytes * MiB // 4, np.float32) for _ in range(2))
    x[:], y[:] = 3, 1
    streams = [cuda.stream() for _ in range(3)]
    buffers = [[cuda.device_array(CHUNK_ITEMS, np.float32) for _ in range(2)] for _ in streams]
    for chunk, first in enumerate(range(0, len(x), CHUNK_ITEMS)):
        part = slice(first, first + CHUNK_ITEMS)
        stream, (dx, dy) = streams[chunk % 3], buffers[chunk % 3]
        dx.copy_to_device(x[part], stream)
        dy.copy_to_device(y[part], stream)
        saxpy[CHUNK_ITEMS // BLOCK, BLOCK, stream](np.float32(2), dx, dy)
        dy.copy_to_host(y[part], stream)
    cuda.synchronize()
    seconds = time.perf_counter() - start
    assert y.min() == y.max() == 7
    return f"{seconds:5.1f} s, {peak.nbytes / 1e9:.2f} GB at the peak"


class PeakMemory:
    """Watches the resident memory of this process."""

    def __init__(self) -> None:
        self.nbytes = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            self.nbytes = max(self.nbytes, psutil.Process().memory_info().rss)
            time.sleep(0.01)


def in_a_new_process(*args: str, simulator: bool = False) -> str:
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulator))}
    command = [sys.executable, __file__, *args]
    return subprocess.check_output(command, env=environment, text=True).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transpose", type=int, metavar="SIDE", help="time only this")
    parser.add_argument("--saxpy", type=int, metavar="MIB", help="time only this")
    options = parser.parse_args()
    if options.transpose or options.saxpy:
        with gpulab.use("virtual"):
            side, size = options.transpose, options.saxpy
            print(transposed_threads_a_second(side) if side else chunked_saxpy(size))
        return
    theirs = float(in_a_new_process("--transpose", "64", simulator=True))
    print("Tiled transpose, measured in threads a second")
    print(f"  Numba's simulator,   64 x 64   {theirs:12,.0f}")
    for side in (64, 2048):
        ours = float(in_a_new_process("--transpose", str(side)))
        print(
            f"  gpulab,            {side:4} x {side:<4} {ours:12,.0f}  {ours / theirs:6,.0f} times"
        )
    print("Chunked SAXPY, measured")
    for size in (64, 128, 256):
        print(f"  2 x {size:3} MiB  {in_a_new_process('--saxpy', str(size))}")


if __name__ == "__main__":
    main()
