"""The power spectral density of a whole source, by Welch's method."""

import math
import numbers
import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Layout
from gpulab.engine.ops import segments
from gpulab.engine.ops.segments import MAX_LENGTH, MAX_WINDOW, SegmentFft, Window
from gpulab.engine.plan import aligned
from gpulab.engine.recipe import Op, Operands, Recipe, Reduction
from gpulab.engine.settings import whole_number
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import linear, spectra
from gpulab.kernels.engine.fft import BatchedFft


class PowerSpectrum(NamedTuple):
    """What `Spectrum` found."""

    frequencies: np.ndarray
    density: np.ndarray
    """In the items' units squared, for each unit of `fs`. Several channels have a column each."""


@dataclass(frozen=True)
class Spectrum(Op):
    """`(frequencies, density)`, as from `scipy.signal.welch` with `detrend=False`.

    Segments of `n` samples start every `hop`, by default `n // 2`, and are multiplied by `window`:
    an array, or what `scipy.signal.get_window` takes. `fs` is the sample rate. Real items give a
    one-sided spectrum, and complex ones all `n` bins. Each channel has a column of its own.
    """

    n: int
    _: KW_ONLY
    hop: int | None = None
    window: Window = "hann"
    fs: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number(self.n, "A segment's length", MAX_WINDOW))
        hop = max(self.n // 2, 1) if self.hop is None else self.hop
        object.__setattr__(self, "hop", whole_number(hop, "hop", MAX_LENGTH))
        is_real = isinstance(self.fs, numbers.Real) and not isinstance(self.fs, bool)
        if not (is_real and 0 < self.fs < math.inf):
            raise GpuLabError(f"fs is {self.fs!r}. Give the sample rate, a number above 0.")
        object.__setattr__(self, "fs", float(self.fs))
        if not self._weights.any():
            raise GpuLabError("The window is all zeros. Give another, or a longer segment.")

    @cached_property
    def _weights(self) -> np.ndarray:
        return segments.window_weights(self.window, self.n)

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        assert self.hop is not None
        self._check(layout)
        stored, channels = layout.encoding.dtype, layout.interleaved
        precision = np.result_type(stored, np.float32)
        fft = BatchedFft(self.n, precision, one_sided=stored.kind != "c")
        power = _PowerSums(SegmentFft(fft, self.hop, channels))
        frames = segments.whole_segments(layout.count // channels, self.n, self.hop)
        reduction = Reduction(
            lambda tallies: tallies.view(np.float64).reshape(-1, power.columns).sum(axis=0),
            operator.add,
            lambda sums: self._density(sums.reshape(channels, -1).T / frames, stored),
            lambda chunk_items: 8 * spectra.power_sums(power.columns),
        )
        return Recipe(
            stored,
            ((frames - 1) * self.hop + self.n) * channels,
            power.launches,
            frame=power.transform.frame,
            frame_count=frames,
            scratch_bytes=power.scratch_bytes,
            reduction=reduction,
            halo=power.transform.halo,
            max_chunk_frames=power.transform.max_chunk_frames(frames),
            table=self._weights,
        )

    def _check(self, layout: Layout) -> None:
        whole, channels = layout.cut_from or layout, layout.interleaved
        shape = whole.shape[:-1] if channels > 1 else whole.shape
        if sum(length > 1 for length in shape) > 1:
            each = f", or {spell(channels=shape[-1])} for a spectrum of each"
            choose = f" If its columns are channels, choose one with {spell(channel=0)}"
            choose += f"{each * (whole.order == 'C')}."
            raise GpuLabError(
                f"The source has shape {whole.shape}, and Spectrum takes signals that run along "
                f"one axis.{choose if len(whole.shape) == 2 else ' Give a slice along that axis.'} "
                "If its rows follow one another, flatten it first."
            )
        if (samples := layout.count // channels) < self.n:
            raise GpuLabError(
                f"The source has {samples:,} samples, too few for one segment of {self.n:,}. "
                "Use a shorter segment."
            )

    def _density(self, mean_power: np.ndarray, stored: np.dtype) -> PowerSpectrum:
        density = mean_power / (self.fs * np.square(self._weights).sum())
        if stored.kind == "c":
            frequencies = np.fft.fftfreq(self.n, 1 / self.fs)
        else:
            frequencies = np.fft.rfftfreq(self.n, 1 / self.fs)
            density[1 : (self.n + 1) // 2] *= 2  # the bins that have a mirror image
        return PowerSpectrum(frequencies, density[:, 0] if density.shape[1] == 1 else density)


@dataclass(frozen=True)
class _PowerSums:
    """Sums the power in each bin over a chunk's segments. The spectra stay in scratch space."""

    transform: SegmentFft

    @property
    def columns(self) -> int:
        return self.transform.channels * self.transform.fft.bins

    def scratch_bytes(self, chunk_items: int) -> int:
        return aligned(self._spectra_bytes(chunk_items)) + self.transform.scratch_bytes(chunk_items)

    def launches(self, chunk: Operands) -> list[Launch]:
        nbytes = self._spectra_bytes(chunk.inputs[0].size - sum(self.transform.halo))
        out = chunk.scratch[:nbytes].view(self.transform.fft.out_dtype)
        sums = chunk.tallies.view(np.float64)
        return [
            *([linear.clear(sums, chunk.block_size)] if chunk.first_turn else []),
            *self.transform.launches(chunk, out, chunk.scratch[aligned(nbytes) :]),
            spectra.add_power(
                out[: chunk.frames * self.columns], sums, self.columns, chunk.block_size
            ),
        ]

    def _spectra_bytes(self, chunk_items: int) -> int:
        frames = chunk_items // self.transform.frame
        return frames * self.columns * self.transform.fft.out_dtype.itemsize
