"""A launch's arguments as the device takes them. NumPy arrays go there and back."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from gpulab.cuda import transfers
from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array, raw_on
from gpulab.cuda.streams import StreamOrZero
from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import Argument
from gpulab.errors import KernelError
from gpulab.simt import check_arguments, tuple_like
from gpulab.unbacked import HostArray

Downloads = list[tuple[DeviceArray, np.ndarray]]
"""What to copy back after the launch."""

_PLAIN_TYPES = frozenset({float, bool, np.float32, np.float64, np.int32, np.int64})
_PLAIN_DTYPES = frozenset(map(np.dtype, "?bBhHiIqQfdFD"))


@dataclass(frozen=True)
class InOut:
    """A NumPy argument that is uploaded before the launch and downloaded after it, as any is."""

    value: object


class In(InOut):
    """A NumPy argument that is not downloaded after the launch."""


class Out(InOut):
    """A NumPy argument that is not uploaded before the launch."""


def on_device(
    args: tuple[object, ...], device: Device, stream: StreamOrZero, downloads: Downloads
) -> tuple[Argument, ...]:
    """`args`, checked and in the memory of `device`. Adds to `downloads`."""
    # Loops launch with the same few kinds of argument, which need no further look.
    plain: list[Argument] = []
    for arg in args:
        if type(arg) is DeviceNDArray and arg._device is device and arg.dtype in _PLAIN_DTYPES:
            plain.append(arg._raw)
        elif type(arg) in _PLAIN_TYPES or (type(arg) is int and arg.bit_length() < 64):
            plain.append(arg)
        else:
            adopted = tuple(map(_adopted, args))
            check_arguments(tuple(map(_unwrapped, adopted)))
            return tuple([_moved(each, device, stream, downloads) for each in adopted])
    return tuple(plain)


def _adopted(value: object) -> object:
    """`value`, with mapped arrays and other libraries' device arrays as our own."""
    if isinstance(value, tuple):
        return tuple_like(value, map(_adopted, value))
    if isinstance(value, InOut):
        return type(value)(_adopted(value.value))
    if isinstance(value, DeviceNDArray) or not is_cuda_array(value):
        return value
    return as_cuda_array(value, sync=not isinstance(value, HostArray))


def _unwrapped(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_unwrapped, value))
    return _unwrapped(value.value) if isinstance(value, InOut) else value


def _moved(
    value: object,
    device: Device,
    stream: StreamOrZero,
    downloads: Downloads,
    hint: type[InOut] = InOut,
) -> Argument:
    if isinstance(value, DeviceNDArray):
        return raw_on(device, value)
    if isinstance(value, InOut):
        return _moved(value.value, device, stream, downloads, type(value))
    if isinstance(value, tuple):
        return tuple_like(value, [_moved(item, device, stream, downloads, hint) for item in value])
    if not isinstance(value, HostArray):
        return value
    if stream:
        raise KernelError(
            "Numba takes a NumPy array as a kernel's argument only in stream 0. "
            "Upload it first, with cuda.to_device(array, stream=stream)."
        )
    array = transfers.upload(device, value, 0, copy=hint is not Out)
    if hint is not In and value.flags.writeable:
        downloads.append((array, cast(np.ndarray, value)))
    return array
