"""The spectrum of each frame."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.ops import segments
from gpulab.engine.ops.segments import MAX_LENGTH, SegmentFft, Window
from gpulab.engine.recipe import Op, Operands, Recipe
from gpulab.engine.settings import whole_number
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import linear
from gpulab.kernels.engine.fft import BatchedFft


@dataclass(frozen=True)
class _FrameTransform(Op):
    """An FFT of each frame of one channel, with a row of the output for each."""

    n: int
    partial: Literal["refuse", "pad", "drop"] = "refuse"
    _: KW_ONLY
    hop: int | None = None
    window: Window = None

    _one_sided: ClassVar[bool]

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number(self.n, "The FFT's length", MAX_LENGTH))
        if self.hop is not None:
            object.__setattr__(self, "hop", whole_number(self.hop, "hop", MAX_LENGTH))
        if self.partial not in ("refuse", "pad", "drop"):
            raise GpuLabError(f"partial is {self.partial!r}. Use 'refuse', 'pad' or 'drop'.")
        _ = self._weights  # so that a bad window is refused now

    @cached_property
    def _weights(self) -> np.ndarray | None:
        """None where the frames can be transformed as they lie."""
        if self.window is None and self.hop in (None, self.n):
            return None
        return segments.window_weights(self.window, self.n)

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        n, hop, stored = self.n, self.hop or self.n, layout.encoding.dtype
        self._check(layout, hop)
        precision = np.result_type(stored, np.float32 if stored.kind in "fc" else np.float64)
        fft, frames = BatchedFft(n, precision, one_sided=self._one_sided), self._frames(layout, hop)

        def launches(chunk: Operands) -> list[Launch]:
            # A plan has a fixed number of frames. Zeros fill out the last chunk to suit it, and
            # pad a partial frame on the way.
            x = chunk.inputs[0]
            padding = (
                [linear.clear(x[chunk.items :], chunk.block_size)] if chunk.items < x.size else []
            )
            return [*padding, fft.launch(x, chunk.out, chunk.scratch)]

        recipe = Recipe(
            fft.dtype,
            min((frames - 1) * hop + n, layout.count) if frames else 0,
            launches,
            Layout(Encoding(fft.out_dtype), (frames, fft.bins)),
            in_place=False,
            frame=hop,
            frame_count=frames,
            results_per_frame=fft.bins,
            scratch_bytes=lambda chunk_items: fft.work_bytes(chunk_items // n),
        )
        return recipe if self._weights is None else self._windowed(recipe, fft, stored)

    def _windowed(self, recipe: Recipe, fft: BatchedFft, stored: np.dtype) -> Recipe:
        """One kernel cuts the frames out, converts them and applies the window."""
        transform = SegmentFft(fft, recipe.frame)
        return replace(
            recipe,
            dtype=stored,
            launches=lambda chunk: transform.launches(chunk, chunk.out, chunk.scratch),
            scratch_bytes=transform.scratch_bytes,
            halo=transform.halo,
            max_chunk_frames=transform.max_chunk_frames(recipe.frames),
            table=self._weights,
        )

    def _check(self, layout: Layout, hop: int) -> None:
        if self._one_sided and layout.encoding.dtype.kind == "c":
            raise GpuLabError("RFFT takes real items, and these are complex. Use FFT.")
        if layout.interleaved > 1:
            raise GpuLabError(
                f"The source has {layout.interleaved} interleaved channels, and an FFT across "
                f"them would mix them up. Choose one, as with {spell(channel=0)}."
            )
        segments.check_segments_stay_in_rows(layout, self.n, hop)

    def _frames(self, layout: Layout, hop: int) -> int:
        """The whole frames, and a padded one for the items that none of them reaches."""
        n, items = self.n, layout.count
        whole = segments.whole_segments(items, n, hop)
        rest = items - (whole * hop + max(n - hop, 0) if whole else 0)
        if rest > 0 and self.partial == "refuse":
            raise GpuLabError(
                f"{items:,} items make {whole:,} frames of {n} and {rest} left "
                f"over. To fill the last frame with zeros use {spell(partial='pad')}; to leave it "
                f"out, {spell(partial='drop')}."
            )
        return whole + (rest > 0 and self.partial == "pad")


class RFFT(_FrameTransform):
    """`np.fft.rfft` of each frame of `n` real items: a row of `n // 2 + 1` complex values.

    A frame starts every `hop` items, by default `n`, and is multiplied by `window`: an array of
    `n` weights, or what `scipy.signal.get_window` takes. `partial` says what to do with items
    after the last whole frame: "refuse" them, "pad" them with zeros into one more, or "drop" them.

    float16 and float32 give complex64; float64 and integers give complex128.
    """

    _one_sided = True


class FFT(_FrameTransform):
    """`np.fft.fft` of each frame of `n` items, complex or real: a row of `n` complex values.

    The settings and the precision are those of `RFFT`. The bins are in NumPy's order, zero first.
    """

    _one_sided = False
