"""Launches of decode.cu."""

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import elementwise, instance


def swap_bytes(x: DeviceArray, block_size: int) -> RawLaunch:
    """Reverse each item's bytes in place; each half of a complex item by itself."""
    words = x.view(f"u{x.dtype.itemsize // (2 if x.dtype.kind == 'c' else 1)}")
    function = instance("decode.cu", "swap_bytes", words.dtype)
    return elementwise(function, _swap_bytes, (words,), words.size, (), block_size)


def _swap_bytes(x: np.ndarray, n: int) -> None:
    x.byteswap(inplace=True)


def unpack(
    x: DeviceArray, out: DeviceArray, block_size: int, *, first: int, width: int, pad: int
) -> RawLaunch:
    """Of each item's share of the bytes `x`, put `width` from `first` on into `out`, at `pad`."""
    stride, size = x.size // out.size, out.dtype.itemsize
    scalars = np.int64(stride), np.int64(first), np.int32(width), np.int32(size), np.int32(pad)
    arrays = x, out.view(np.uint8)
    function = instance("decode.cu", "unpack")
    return elementwise(function, _unpack, arrays, out.size, scalars, block_size)


def _unpack(
    x: np.ndarray, out: np.ndarray, n: int, stride: int, first: int, width: int, size: int, pad: int
) -> None:
    out[:] = 0
    out.reshape(n, size)[:, pad : pad + width] = x.reshape(n, stride)[:, first : first + width]


def rescale(
    x: DeviceArray,
    out: DeviceArray,
    block_size: int,
    *,
    scale: float,
    zero: float,
    blank: int | None,
) -> RawLaunch:
    """`out = x * scale + zero` in double precision, and NaN where `x` is `blank`."""
    has_blank = np.int32(blank is not None)
    scalars = np.float64(scale), np.float64(zero), x.dtype.type(blank or 0), has_blank
    function = instance("decode.cu", "rescale", x.dtype, out.dtype)
    return elementwise(function, _rescale, (x, out), x.size, scalars, block_size)


@np.errstate(all="ignore")
def _rescale(
    x: np.ndarray, out: np.ndarray, n: int, scale: float, zero: float, blank: int, has_blank: int
) -> None:
    out[:] = x.astype(np.float64) * scale + zero
    if has_blank:
        out[x == blank] = np.nan


def join_iq(
    x: DeviceArray,
    out: DeviceArray,
    block_size: int,
    *,
    channel: int,
    swap: bool,
    scale: float,
    zero: float,
) -> RawLaunch:
    """Make a complex item of each pair of integers in one channel, as `x * scale + zero`."""
    stride = np.int64(x.size // (2 * out.size))
    scalars = stride, np.int64(channel), np.int32(swap), np.float64(scale), np.float64(zero)
    word = np.dtype(f"u{x.dtype.itemsize}")
    function = instance("decode.cu", "join_iq", word, x.dtype, out.dtype)
    return elementwise(function, _join_iq, (x, out), out.size, scalars, block_size)


def _join_iq(
    x: np.ndarray,
    out: np.ndarray,
    n: int,
    stride: int,
    channel: int,
    swap: int,
    scale: float,
    zero: float,
) -> None:
    pairs = x.reshape(n, stride, 2)[:, channel]
    parts = (pairs.byteswap() if swap else pairs).astype(np.float64) * scale + zero
    out.real, out.imag = parts.T


def shift(x: DeviceArray, block_size: int, *, zero: int) -> RawLaunch:
    """Add `zero` to integers in place, wrapping round."""
    words = x.view(f"u{x.dtype.itemsize}")
    addend = words.dtype.type(zero % 256**x.dtype.itemsize)
    function = instance("decode.cu", "shift", words.dtype)
    return elementwise(function, _shift, (words,), x.size, (addend,), block_size)


def _shift(x: np.ndarray, n: int, zero: np.unsignedinteger) -> None:
    x += zero


def convert(x: DeviceArray, out: DeviceArray, block_size: int) -> RawLaunch:
    """Copy into a floating-point or complex type."""
    function = instance("decode.cu", "convert", x.dtype, out.dtype)
    return elementwise(function, _convert, (x, out), x.size, (), block_size)


@np.errstate(all="ignore")
def _convert(x: np.ndarray, out: np.ndarray, n: int) -> None:
    out[:] = x
