"""Numba's rules for copies: which arrays fit each other, and when the host blocks."""

from typing import TypeVar, cast

import numpy as np

from gpulab.cuda.layouts import axes_by_stride, checked_dtype
from gpulab.cuda.streams import StreamOrZero, queue_of
from gpulab.devices.base import Device
from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import LibraryCall
from gpulab.errors import GpuLabError
from gpulab.schedule.work import KernelWork
from gpulab.unbacked import HostArray, order_of

AnyArray = DeviceArray | np.ndarray

_Array = TypeVar("_Array", DeviceArray, np.ndarray, AnyArray)
_BLOCK_THREADS = 256


class NotContiguousError(GpuLabError, ValueError):
    """An array with gaps cannot be copied. As under Numba, programs may catch a ValueError."""


def upload(
    device: Device, given: object, stream: StreamOrZero, *, copy: bool = True
) -> DeviceArray:
    """A new device array with the layout of `given`, and with its items if `copy`."""
    host = cast(np.ndarray, given) if isinstance(given, HostArray) else np.asanyarray(given)
    if not host.flags.forc:
        # Axes that only repeat their items, as after broadcasting, do not count as gaps.
        _check_contiguous(host[tuple(slice(None if step else 1) for step in host.strides)])
    array = device.allocate(host.shape, checked_dtype(host.dtype), order_of(host))
    if copy:
        fill(device, array, host, stream)
    return array


def fill(device: Device, target: DeviceArray, source: AnyArray, stream: StreamOrZero) -> None:
    """Copy from the host or the device. A strided source on the host is packed first."""
    target, source = _in_memory_order(target, source)
    _check_contiguous(target)
    if isinstance(source, HostArray) and not source.flags[order := order_of(target)]:
        source = source.copy(order)
    _copy(device, target, source, stream)


def download(
    device: Device, source: DeviceArray, host: np.ndarray | None, stream: StreamOrZero
) -> np.ndarray:
    if host is None:
        if min(source.strides, default=0) < 0:
            raise GpuLabError("A reversed view cannot be downloaded. Reverse it on the host.")
        if not _is_contiguous(source):
            source = gather(device, source, stream)
        host = device.allocate_pageable(source.shape, source.dtype, order_of(source))
    elif not isinstance(host, HostArray):
        raise GpuLabError(
            f"copy_to_host was given a {type(host).__name__} to fill. Give a NumPy array, and "
            "name the stream: copy_to_host(array, stream=stream)."
        )
    source, target = _in_memory_order(source, host)
    _copy(device, target, source, stream)
    return host


def gather(device: Device, source: DeviceArray, stream: StreamOrZero) -> DeviceArray:
    """A copy of `source` in C order, on the device."""
    packed = device.allocate(source.shape, source.dtype)
    assign(device, packed, source, stream)
    return packed


def assign(device: Device, target: DeviceArray, source: AnyArray, stream: StreamOrZero) -> None:
    """`target[...] = source`, with broadcasting."""
    pairs = zip(reversed(source.shape), reversed(target.shape), strict=False)
    if len(source.shape) > len(target.shape) or any(have not in (1, need) for have, need in pairs):
        raise GpuLabError(
            f"Cannot assign an array of shape {source.shape} to one of shape {target.shape}. "
            "Slice them to the same shape."
        )
    if isinstance(source, HostArray):
        if source.size == target.size and _is_contiguous(target):
            fill(device, target, source, stream)
            return
        source = upload(device, source, stream)
    blocks = max(1, -(-target.size // _BLOCK_THREADS))
    work = KernelWork(blocks, _BLOCK_THREADS, memory_bytes=target.nbytes + source.nbytes)
    call = LibraryCall("assign", _assign, _assign, (target, source), (0,), work)
    device.launch(call, queue_of(stream, device))


def _assign(target: np.ndarray, source: np.ndarray) -> None:
    target[...] = source


def _in_memory_order(array: DeviceArray, other: _Array) -> tuple[DeviceArray, _Array]:
    """Both with the axes of `array` sorted by stride, if that is what makes it contiguous."""
    if _is_contiguous(array) or array.shape != other.shape:
        return array, other
    axes = axes_by_stride(array)
    return array.transpose(*axes), other.transpose(*axes)


def _copy(device: Device, target: AnyArray, source: AnyArray, stream: StreamOrZero) -> None:
    _check_alike(target, source)
    queue = queue_of(stream, device)
    device.copy(target, source, queue, numba=True)
    if not stream and (isinstance(target, HostArray) or isinstance(source, HostArray)):
        device.synchronize(queue)


def _check_alike(target: AnyArray, source: AnyArray) -> None:
    if target.dtype != source.dtype:
        raise GpuLabError(
            f"Cannot copy {source.dtype} items into an array of {target.dtype}: a copy converts "
            "nothing. Give both the same dtype; arrays are float64 unless you say otherwise."
        )
    if target.shape == source.shape and target.flags.c_contiguous and source.flags.c_contiguous:
        return
    if [n for n in target.shape if n != 1] != [n for n in source.shape if n != 1]:
        raise GpuLabError(
            f"Cannot copy an array of shape {source.shape} into one of shape {target.shape}. "
            "Slice both to the same shape; the last chunk is usually the shorter one."
        )
    _check_contiguous(target)
    _check_contiguous(source)
    if order_of(target) != order_of(source):
        raise GpuLabError(
            "Cannot copy between an array in C order and one in Fortran order. Make the second "
            "like the first, with np.empty_like or cuda.device_array_like."
        )


def _is_contiguous(array: AnyArray) -> bool:
    return array.flags.c_contiguous or array.flags.f_contiguous


def _check_contiguous(array: AnyArray) -> None:
    if not _is_contiguous(array):
        raise NotContiguousError(
            "This array is not contiguous, and a copy moves one run of bytes. Slice along the "
            "first axis only, or pack a host array with np.ascontiguousarray."
        )
