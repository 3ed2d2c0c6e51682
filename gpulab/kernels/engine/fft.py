"""Batched real FFTs with cuFFT."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import LibraryCall
from gpulab.errors import GpuLabError
from gpulab.schedule.work import KernelWork

if TYPE_CHECKING:
    import cupy

_BLOCK_THREADS = 256
"""cuFFT picks its own. This is only for the prediction."""
_SLACK_BYTES = 512
_TRANSFORMS = {"f": "CUFFT_R2C", "d": "CUFFT_D2Z", "F": "CUFFT_C2C", "D": "CUFFT_Z2Z"}


def input_dtype(n: int, precision: np.dtype) -> np.dtype:
    """What the frames must be converted to.

    cuFFT transforms real frames of odd length in pairs, as one complex frame, so a NaN or a huge
    value in one would spoil its neighbour. Those go in as complex frames of their own.
    """
    return np.result_type(precision, np.complex64) if n % 2 else precision


def work_bytes(n: int, frames: int, item: np.dtype) -> int:
    """Room for cuFFT's scratch: a complex copy, or eight where it must use Bluestein's method."""
    rest = n
    for prime in (2, 3, 5, 7):
        while rest % prime == 0:
            rest //= prime
    copy = frames * n * np.result_type(item, np.complex64).itemsize
    return (1 if rest == 1 else 8) * copy + _SLACK_BYTES


class RealFft:
    """A cuFFT plan and its scratch space. Streams that run at once need one each."""

    def __init__(self, n: int) -> None:
        self._n = n
        self._plan: cupy.cuda.cufft.Plan1d = None

    def launch(self, x: DeviceArray, out: DeviceArray, scratch: DeviceArray) -> LibraryCall:
        """Transform every frame of `x`, which cuFFT may overwrite. Its size must not change."""
        nbytes, operations = x.nbytes + out.nbytes, 2 * x.size * math.log2(self._n) / 32
        single = out.dtype == np.complex64
        work = KernelWork(
            -(-x.size // (8 * _BLOCK_THREADS)),
            _BLOCK_THREADS,
            memory_bytes=nbytes,
            global_requests=(x.size + out.size) / 32,
            global_sectors=nbytes / 32,
            float32_ops=operations if single else 0,
            float64_ops=0 if single else operations,
        )
        args = x, out, scratch
        return LibraryCall("rfft", self._on_gpu, self._twin, args, (0, 1, 2), work, self._prepare)

    def _prepare(self, x: "cupy.ndarray", out: "cupy.ndarray", scratch: "cupy.ndarray") -> None:
        if self._plan is not None:
            return
        import cupy
        from cupy.cuda import cufft

        spare = cupy.get_default_memory_pool().malloc

        def lend(nbytes: int) -> "cupy.cuda.MemoryPointer":
            """The plan's scratch comes out of the memory budget like every other buffer."""
            return scratch.data if nbytes <= scratch.nbytes else spare(nbytes)

        kind = getattr(cufft, _TRANSFORMS[x.dtype.char])
        frames = x.size // self._n
        try:
            with cupy.cuda.using_allocator(lend):
                self._plan = cufft.Plan1d(self._n, kind, frames)
        except (cufft.CuFFTError, MemoryError) as error:
            raise GpuLabError(
                f"cuFFT cannot plan {frames:,} frames of {self._n:,} at once ({error}). Use a "
                "smaller chunk_size or fewer streams, or a length with no prime factor over 7."
            ) from error

    def _on_gpu(self, x: "cupy.ndarray", out: "cupy.ndarray", scratch: "cupy.ndarray") -> None:
        from cupy.cuda import cufft

        self._prepare(x, out, scratch)
        if x.dtype.kind == "f":
            self._plan.fft(x, out, cufft.CUFFT_FORWARD)
        else:
            self._plan.fft(x, x, cufft.CUFFT_FORWARD)
            kept = self._n // 2 + 1  # the rest mirror these
            out.reshape(-1, kept)[...] = x.reshape(-1, self._n)[:, :kept]

    @np.errstate(all="ignore")
    def _twin(self, x: np.ndarray, out: np.ndarray, scratch: np.ndarray) -> None:
        np.fft.rfft(x.real.reshape(-1, self._n), out=out.reshape(-1, self._n // 2 + 1))
