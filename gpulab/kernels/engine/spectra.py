"""Launches of spectra.cu."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import elementwise, instance, streaming_work

_POWER_THREADS = 1 << 14
"""Enough to keep a large card's memory busy. Each ends with one atomic add."""


def cut_segments(
    x: DeviceArray, window: DeviceArray, rows: DeviceArray, hop: int, channels: int, block_size: int
) -> RawLaunch:
    """Fill `rows` with the segments of `x` that start every `hop` samples, times `window`."""
    scalars = tuple(map(np.int64, (x.size, window.size, hop, channels)))
    function = instance("spectra.cu", "cut_segments", x.dtype, rows.dtype)
    return elementwise(function, _cut_segments, (x, window, rows), rows.size, scalars, block_size)


def _cut_segments(
    x: np.ndarray,
    window: np.ndarray,
    rows: np.ndarray,
    n: int,
    items: int,
    length: int,
    hop: int,
    channels: int,
) -> None:
    samples, out = x.reshape(-1, channels), rows.reshape(-1, channels, length)
    whole = min(max((len(samples) - length) // hop + 1, 0), len(out))
    if whole:
        # A sliding window at every sample would be too large to describe in a browser's 32 bits.
        row, item = samples.strides
        strides = min(hop, len(samples)) * row, item, row
        segments = as_strided(samples, (whole, channels, length), strides)
        np.multiply(segments, window, out=out[:whole])
    out[whole:] = 0
    for segment in range(whole, min(-(-len(samples) // hop), len(out))):
        rest = samples[segment * hop :].T
        out[segment, :, : rest.shape[1]] = rest * window[: rest.shape[1]]


def power_sums(columns: int) -> int:
    """How many sums `add_power` keeps: whole rows, with one for each thread."""
    return columns * -(-_POWER_THREADS // columns)


def add_power(spectra: DeviceArray, sums: DeviceArray, columns: int, block_size: int) -> RawLaunch:
    """Add `abs(z) ** 2` of each row of `spectra` to one of the rows of float64 `sums`."""
    segments = spectra.size // columns
    threads = min(sums.size, spectra.size)
    blocks = -(-threads // block_size)
    return RawLaunch(
        instance("spectra.cu", "add_power", np.finfo(spectra.dtype).dtype),
        _add_power,
        (spectra, sums, *map(np.int64, (threads, segments, columns))),
        (1,),
        streaming_work(spectra.size, spectra.nbytes, blocks, block_size, 4 * spectra.size),
    )


def _add_power(spectra: np.ndarray, sums: np.ndarray, n: int, segments: int, columns: int) -> None:
    parts = spectra.view(spectra.real.dtype).reshape(segments, 2 * columns)
    power = np.einsum("ij,ij->j", parts, parts, dtype=np.float64)
    sums[:columns] += power.reshape(columns, 2).sum(axis=1)
