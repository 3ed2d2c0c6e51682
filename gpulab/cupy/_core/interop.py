"""CuPy's arrays as the engine hands them out: from `gpulab.load`, and to `Map` and `Reduce`."""

from collections.abc import Callable

import numpy as np

from gpulab.cupy._core import transfers
from gpulab.cupy._core.array import SCRATCH, ndarray, wrap
from gpulab.cupy._core.calls import capturing
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.nested import map_leaves
from gpulab.devices.virtual import VirtualArray
from gpulab.devices.virtual.memory import Allocation


class LoadedArray(ndarray):
    """What `gpulab.load` gives on the virtual GPU. It answers to Numba's name for `get` too."""

    copy_to_host = transfers.get


def loaded(raw: VirtualArray) -> LoadedArray:
    array = object.__new__(LoadedArray)
    array._raw = raw
    return array


def call_on_chunk(function: Callable[..., object], items: np.ndarray, *, as_cupy: bool) -> object:
    """`function(items)`, with NumPy's arrays for CuPy's in the result. Nothing is copied.

    The engine logs the whole function as one launch, so the calls inside it are not logged.
    """
    chunk = wrap(VirtualArray(virtual_gpu(), Allocation(SCRATCH), items)) if as_cupy else items
    with capturing():
        result = function(chunk)
    return map_leaves(
        lambda value: value._raw.items if isinstance(value, ndarray) else value, result
    )
