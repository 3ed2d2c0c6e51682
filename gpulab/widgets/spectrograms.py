"""The spectrogram that a chunked FFT gives, right or wrong, beside the true one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpulab.charts import Axis, Chart, Raster
from gpulab.experiments.spectrogram import SAMPLES, SAMPLES_A_SECOND, ChunkedFft, recording
from gpulab.units import format_size
from gpulab.widgets.explorer import View

_DECIBELS = 45
"""From the darkest shade to the brightest."""


def spectrogram_view(fft: ChunkedFft) -> View:
    """What `fft` makes of the recording, what it should, and why they differ."""
    stored, n = recording(), fft.fft_size
    right = np.fft.rfft(np.frombuffer(stored, ">f4").reshape(-1, n))
    got = fft.spectra(stored)
    agree = np.isclose(got, right[:, : got.shape[1]], atol=1e-3).all(axis=1)
    verdict = f"{np.count_nonzero(~agree):,} of {len(got):,} frames are wrong"
    ours = _chart(f"What this program gives: {verdict}", got, n)
    note = "Bright is loud, dark is quiet, and grey is NaN or infinity."
    charts = [
        replace(ours, basis="computed by NumPy, on memory laid out as cuFFT expects it"),
        replace(_chart("What the recording holds", right, n), note=note),
    ]
    mistakes = "\n".join(_mistakes(fft))
    words = "" if mistakes else "The bytes are swapped, and the plan stays inside its buffer."
    return View(charts, words, problem=mistakes)


@np.errstate(all="ignore")
def _chart(title: str, spectra: np.ndarray, fft_size: int) -> Chart:
    loudness = np.abs(spectra.astype(complex)) / (fft_size / 2)
    shares = np.clip(1 + 20 * np.log10(loudness) / _DECIBELS, 0, 1)
    shares[~np.isfinite(loudness)] = np.nan
    # Few shades make a small picture, and a lesson stores its pictures.
    raster = Raster(np.round(shares.T[::-1] * 15) / 15)
    x = Axis("time (s)", 0, SAMPLES / SAMPLES_A_SECOND)
    y = Axis("frequency (Hz)", 0, SAMPLES_A_SECOND / 2)
    return Chart(title, "computed by np.fft.rfft", x, y, raster=raster, height=130)


def _mistakes(fft: ChunkedFft) -> Iterator[str]:
    if not fft.swapped:
        yield (
            "Each sample's last byte is taken for its first, so the samples are huge, tiny or "
            "NaN. One such sample spoils its whole frame."
        )
    if fft.batch_from_bytes:
        yield (
            f"A chunk has {fft.frames} frames, but the plan is told {fft.batch}. It goes on into "
            "the next chunks' buffers, which are then transformed again."
        )
    if not fft.padded:
        yield (
            f"The program leaves {fft.row_floats} floats for a frame, but the plan steps by "
            f"{fft.fft_size + 2}. Each frame slips further from its place than the one before."
        )
    if fft.touched_floats > fft.buffer_floats:
        yield (
            f"The plan writes {format_size(4 * (fft.touched_floats - fft.buffer_floats))} past "
            "the end of each buffer. On a GPU that spoils what lies there, as here, or ends in an "
            "illegal access."
        )
