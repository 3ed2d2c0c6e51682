"""Copies between the host and the device."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from gpulab.cupy._core import assignment, copies, kinds, steps, streams
from gpulab.cupy._core.array import adopted, allocate, captured, ndarray, wrap
from gpulab.cupy._core.calls import compute, log
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.nested import leaves_of
from gpulab.cupy._core.steps import KERNEL, UPLOAD
from gpulab.devices.virtual import library
from gpulab.unbacked import HostArray, UnbackedArray, order_of


def array(
    obj: object,
    dtype: DTypeLike | None = None,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    *,
    blocking: bool = False,
) -> ndarray:
    """A device array with the items of `obj`, which may be on either side."""
    if subok:
        raise NotImplementedError("CuPy's array does not take subok.")
    obj, order = adopted(obj), (order or "K")[:1].upper()
    if isinstance(obj, ndarray):
        result = assignment.astype(obj, obj.dtype if dtype is None else dtype, order, copy=copy)
        if copy is False and result is not obj:
            raise ValueError("Unable to avoid a copy, as the dtype or the order differs.")
    elif _holds_device_arrays(obj):
        parts = len(leaves_of(obj))
        kind = kinds.COPY.doing(parts * KERNEL if parts <= steps.MANY_PARTS else UPLOAD + KERNEL)
        joined = compute("cupy_concatenate", kind, np.array, (obj,))
        result = asarray(joined, dtype, order)
    else:
        result = _upload(obj, dtype, order)
    if blocking:
        device = virtual_gpu()
        device.synchronize(streams.current_stream(device))
    if ndmin > result.ndim:
        return wrap(result._raw[(None,) * (ndmin - result.ndim)], result)
    return result


def asarray(
    a: object,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    blocking: bool = False,
) -> ndarray:
    """`a` on the device. It is copied only if it is on the host, or in another dtype or order."""
    return array(a, dtype, copy, order, blocking=blocking)


def asnumpy(
    a: object,
    stream: object = None,
    order: Any = "C",
    out: np.ndarray | None = None,
    *,
    blocking: bool = True,
) -> np.ndarray:
    """`a` on the host, wherever it is now."""
    if isinstance(a := adopted(a), ndarray):
        return get(a, stream, order, out, blocking)
    if out is None:
        return np.asarray(a, order=order)
    out[...] = a
    return out


def get(
    a: ndarray,
    stream: object = None,
    order: str = "C",
    out: np.ndarray | None = None,
    blocking: bool = True,
) -> np.ndarray:
    """Download. It blocks, unless `out` is pinned and `blocking` is False."""
    if out is not None:
        _check_partner(a, out)
        if not out.flags.forc:
            raise RuntimeError("A download needs a contiguous `out`.")
        order = order_of(out)
    elif order.upper() not in ("C", "F", "A"):
        raise ValueError(f"unsupported order: {order!r}. Give 'C', 'F' or 'A'.")
    return download(a, "", stream, order.upper(), out, blocking)


def download(
    a: ndarray,
    cause: str,
    stream: object = None,
    order: str = "C",
    out: np.ndarray | None = None,
    blocking: bool = True,
) -> np.ndarray:
    """`cause` names what the program wrote, if that does not look like a download."""
    device = virtual_gpu()
    queue = streams.current_stream(device, stream)
    layout = order_of(a) if order == "A" else "F" if order == "F" else "C"
    if not assignment.is_in_order(a, layout):
        with nullcontext() if stream is None else streams.Stream.from_external(stream):
            a = assignment.copy(a, layout)
    host = device.allocate_pageable(a.shape, a.dtype, layout) if out is None else out
    if captured.get() is not None:
        log(kinds.Call(cause or "get", kinds.DOWNLOAD, (a._raw,), (), {}))
        host[...] = 0 if device.dry_run else library.own(device, a._raw).items
        return host
    copies.download(device, host, a._raw, queue, cause)
    if blocking and out is not None:
        device.synchronize(queue)
    return host


def set_items(a: ndarray, arr: np.ndarray, stream: object = None) -> None:
    """Upload into `a`. From pinned memory it does not block."""
    _check_partner(a, arr)
    if not a.flags.forc:
        raise RuntimeError("Cannot set a non-contiguous array. Assign cp.asarray(arr) to it.")
    _copy_in(a, arr, type(virtual_gpu()).copy, stream)


def _upload(obj: Any, dtype: DTypeLike | None, order: str) -> ndarray:
    if order not in "KACF":
        raise ValueError(f"order not understood: {order!r}")
    host = obj if isinstance(obj, HostArray) else np.asarray(obj, dtype)
    item = np.dtype(host.dtype if dtype is None else dtype)
    item = item if item.isnative else item.newbyteorder("=")
    result = allocate(host.shape, item, order if order in "CF" else order_of(host), "anything")
    host = cast(np.ndarray, host)
    if host.ndim:
        _copy_in(result, host if host.dtype == item else host.astype(item), copies.upload)
    else:
        assignment.fill(result, np.asarray(host, item))
    return result


def _copy_in(
    a: ndarray, host: np.ndarray, send: Callable[..., None], stream: object = None
) -> None:
    device, order = virtual_gpu(), order_of(a)
    if not host.flags[order]:
        host = host.copy(order)
    if captured.get() is None:
        send(device, a._raw, host, streams.current_stream(device, stream))
    elif not isinstance(a._raw.items, UnbackedArray):
        a._raw.items[...] = host


def _check_partner(a: ndarray, host: object) -> None:
    if not isinstance(host, HostArray):
        raise TypeError(f"The host's side must be a numpy.ndarray, not a {type(host).__name__}.")
    if host.dtype != a.dtype:
        raise TypeError(f"The device array holds {a.dtype}, and the host's {host.dtype}.")
    if host.shape != a.shape:
        raise ValueError(f"The device array has shape {a.shape}, and the host's {host.shape}.")


def _holds_device_arrays(obj: object) -> bool:
    """Whether `obj` is a list of device arrays alone, or of such lists."""
    if not isinstance(obj, list | tuple):
        return not isinstance(obj, HostArray) and isinstance(adopted(obj), ndarray)
    return bool(obj) and all(map(_holds_device_arrays, obj))
