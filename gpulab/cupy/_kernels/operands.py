"""The arrays, pointers and textures that a C kernel is given, without their wrappers."""

from collections.abc import Iterable
from typing import TypeGuard

from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array
from gpulab.cupy._core.array import ndarray
from gpulab.devices.handles import DeviceArray
from gpulab.devices.virtual import VirtualArray
from gpulab.errors import needing_device_array
from gpulab.unbacked import HostArray

Array = DeviceArray | HostArray
"""A launch has a device's own arrays, and an inspection has the host's."""


def operand(value: object) -> object:
    """The device's own array behind CuPy's, Numba's or another library's. Else `value`."""
    if isinstance(value, ndarray | DeviceNDArray):
        return value._raw
    if isinstance(value, HostArray) or is_cupys(value) or not is_cuda_array(value):
        return value
    return as_cuda_array(value)._raw


def is_array(value: object) -> TypeGuard[Array]:
    """Whether an operand is an array."""
    return isinstance(value, VirtualArray | HostArray) or is_cupys(value, "ndarray")


def is_cupys(value: object, name: str = "") -> bool:
    """Whether `value` is of one of the real CuPy's classes, or of the one with this name."""
    kind = type(value)
    is_real = kind.__module__.partition(".")[0] == "cupy" and not isinstance(value, ndarray)
    return is_real and name in ("", kind.__name__)


def is_texture(value: object) -> bool:
    """Whether `value` is a texture or surface object, ours or the real CuPy's."""
    return hasattr(value, "ResDesc")


def refuse_other_arrays(args: Iterable[object]) -> None:
    """CuPy's kernels take no array of NumPy's or Numba's."""
    for arg in args:
        if isinstance(arg, DeviceNDArray | HostArray):
            owner = "Numba" if isinstance(arg, DeviceNDArray) else "NumPy"
            raise needing_device_array(
                TypeError(
                    f"Unsupported type: this array of shape {arg.shape} is {owner}'s, and the "
                    "kernel takes CuPy's. Pass cp.asarray(...) of it."
                )
            )
