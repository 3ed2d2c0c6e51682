"""The spectrum of each frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpulab.devices.base import Device
from gpulab.devices.launches import Launch
from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.recipe import Op, Operands, Recipe
from gpulab.engine.settings import whole_number
from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError
from gpulab.kernels.engine import fft, linear


@dataclass(frozen=True)
class RFFT(Op):
    """`np.fft.rfft` of every `n` items: one row of `n // 2 + 1` complex values a frame.

    float16 and float32 give complex64; float64 and integers give complex128. `partial` says what
    to do with a last frame that is short: "refuse" it, "pad" it with zeros, or "drop" it.
    """

    n: int
    partial: Literal["refuse", "pad", "drop"] = "refuse"

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number(self.n, "The FFT's length", 2**31 - 1))
        if self.partial not in ("refuse", "pad", "drop"):
            raise GpuLabError(f"partial is {self.partial!r}. Use 'refuse', 'pad' or 'drop'.")

    def _recipe(self, layouts: Sequence[Layout], device: Device) -> Recipe:
        (layout,) = layouts
        self._check(layout)
        n, stored = self.n, layout.encoding.dtype
        precision = np.result_type(stored, np.float32 if stored.kind == "f" else np.float64)
        dtype = fft.input_dtype(n, precision)
        count = layout.count - layout.count % n if self.partial == "drop" else layout.count
        shape = -(-count // n), n // 2 + 1
        plans: dict[int, fft.RealFft] = defaultdict(lambda: fft.RealFft(n))

        def launches(chunk: Operands) -> list[Launch]:
            # A plan has a fixed number of frames. Zeros fill out the last chunk to suit it, and
            # pad a partial frame on the way.
            x, transform = chunk.inputs[0], plans[chunk.buffer]
            padding = (
                [linear.clear(x[chunk.items :], chunk.block_size)] if chunk.items < x.size else []
            )
            return [*padding, transform.launch(x, chunk.out, chunk.scratch)]

        return Recipe(
            dtype,
            count,
            launches,
            Layout(Encoding(np.result_type(dtype, np.complex64)), shape),
            in_place=False,
            frame=n,
            results_per_frame=shape[1],
            scratch_bytes=lambda chunk_items: fft.work_bytes(n, chunk_items // n, dtype),
        )

    def _check(self, layout: Layout) -> None:
        n, whole = self.n, layout.cut_from or layout
        if layout.encoding.dtype.kind == "c":
            raise GpuLabError(
                "RFFT takes real items, and these are complex. Give the real part, or use "
                "Map with a function that calls a complex FFT."
            )
        if layout.interleaved > 1:
            raise GpuLabError(
                f"The source has {layout.interleaved} interleaved channels, and an FFT across "
                f"them would mix them up. Choose one, as with {spell(channel=0)}."
            )
        if whole.has_rows and whole.order == "F":
            raise GpuLabError(
                f"The source has shape {whole.shape} in Fortran order, so its rows are not "
                "stored whole. Save it with np.ascontiguousarray; or, to transform its columns, "
                "give np.load(path, mmap_mode='r').T."
            )
        if whole.has_rows and layout.count > whole.shape[-1] and whole.shape[-1] % n:
            raise GpuLabError(
                f"The source has shape {whole.shape}, so frames of {n} would run across its "
                f"rows. If its columns are channels, choose one, as with {spell(channel=0)}; if "
                "not, use a length that divides a row, or flatten it first."
            )
        if (rest := layout.count % n) and self.partial == "refuse":
            raise GpuLabError(
                f"{layout.count:,} items make {layout.count // n:,} frames of {n} and {rest} left "
                f"over. To fill the last frame with zeros use {spell(partial='pad')}; to leave it "
                f"out, {spell(partial='drop')}."
            )
