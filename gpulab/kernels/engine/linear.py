"""Launches of linear.cu."""

import numpy as np

from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import RawLaunch
from gpulab.kernels.engine.items import elementwise, instance


def axpb(x: DeviceArray, a: complex, b: complex, block_size: int) -> RawLaunch:
    """`x = a * x + b`."""
    # Nothing checks a raw kernel's arguments: a Python float would arrive as a double.
    scalars = x.dtype.type(a), x.dtype.type(b)
    function = instance("linear.cu", "axpb", x.dtype)
    return elementwise(function, _axpb, (x,), x.size, scalars, block_size)


@np.errstate(all="ignore")
def _axpb(x: np.ndarray, n: int, a: np.inexact, b: np.inexact) -> None:
    x *= a
    x += b


def saxpy(x: DeviceArray, y: DeviceArray, a: complex, block_size: int) -> RawLaunch:
    """`y = a * x + y`."""
    function = instance("linear.cu", "saxpy", x.dtype)
    return elementwise(function, _saxpy, (x, y), x.size, (x.dtype.type(a),), block_size)


@np.errstate(all="ignore")
def _saxpy(x: np.ndarray, y: np.ndarray, n: int, a: np.inexact) -> None:
    y += a * x


def clear(x: DeviceArray, block_size: int) -> RawLaunch:
    """`x = 0`, for items of a multiple of four bytes."""
    words = x.view(np.uint32)
    return elementwise(instance("linear.cu", "clear"), _clear, (words,), words.size, (), block_size)


def _clear(x: np.ndarray, n: int) -> None:
    x[:] = 0
