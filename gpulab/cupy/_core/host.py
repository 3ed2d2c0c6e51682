"""Functions that run on the host: questions about arrays, text, and files."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

import numpy as np

from gpulab.cupy._core import assignment
from gpulab.cupy._core.array import blank, ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.nested import map_leaves
from gpulab.cupy._core.transfers import asarray, download
from gpulab.schedule.intervals import common_bytes

# NumPy's answer needs only the dtype and the shape.
_OF_LAYOUT = "can_cast common_type result_type iscomplexobj isrealobj ndim shape size"
_AFTER_DOWNLOAD = """
    array2string array_repr array_str base_repr binary_repr format_float_positional
    format_float_scientific min_scalar_type save savetxt savez savez_compressed
"""
_clearers: list[Callable[[], None]] = []


def get_array_module(*args: object) -> ModuleType:
    """CuPy if any argument is on the device, and else NumPy."""
    return sys.modules["gpulab.cupy"] if any(map(is_device_data, args)) else np


def is_device_data(value: object) -> bool:
    """Whether `value` is a device array, or a sparse matrix made of them."""
    return isinstance(value, ndarray) or type(value).__module__.startswith("cupyx.scipy.sparse")


def is_available() -> bool:
    return True


def get_runtime_info(*, full: bool = True) -> str:
    return f"CuPy on gpulab's virtual GPU; times are predicted for {virtual_gpu().name}."


def show_config(*, _full: bool = False) -> None:
    print(get_runtime_info())


def isfortran(a: ndarray) -> bool:
    return a.flags.fnc


def shares_memory(a: ndarray, b: ndarray, max_work: object = None) -> bool:
    if max_work == "MAY_SHARE_BOUNDS":
        return assignment.overlap(a, b)
    return assignment.overlap(a, b) and bool(common_bytes(a._raw.region, b._raw.region))


def may_share_memory(a: ndarray, b: ndarray, max_work: object = None) -> bool:
    return shares_memory(a, b, max_work or "MAY_SHARE_BOUNDS")


def load(file: Any, mmap_mode: Any = None, allow_pickle: bool | None = None) -> object:
    """A `.npy` file as a device array, or a `.npz` file, whose arrays go up when asked for."""
    loaded = np.load(file, mmap_mode, bool(allow_pickle))
    if isinstance(loaded, np.lib.npyio.NpzFile):
        return NpzFile(loaded)
    return asarray(loaded) if isinstance(loaded, np.ndarray) else loaded


class NpzFile:
    """The arrays of a `.npz` file, by name."""

    def __init__(self, npz_file: np.lib.npyio.NpzFile) -> None:
        self.npz_file, self.close = npz_file, npz_file.close

    def __getitem__(self, name: str) -> ndarray:
        return asarray(self.npz_file[name])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def memoize(for_each_device: bool = False) -> Callable[..., object]:
    """A decorator that keeps a function's results, until `clear_memo`."""

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        _clearers.append((cached := functools.cache(function)).cache_clear)
        return cached

    return decorate


def clear_memo() -> None:
    for clear in _clearers:
        clear()


def _given(name: str, convert: Callable[[ndarray], np.ndarray]) -> Callable[..., object]:
    """NumPy's function `name`, with its device arrays converted."""

    @functools.wraps(function := getattr(np, name))
    def on_host(*args: object, **kwargs: object) -> object:
        given, named = map_leaves(
            lambda x: convert(x) if isinstance(x, ndarray) else x, (args, kwargs)
        )
        return function(*given, **named)

    return on_host


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: _given(name, blank) for name in _OF_LAYOUT.split()},
    **{n: _given(n, functools.partial(download, cause=n)) for n in _AFTER_DOWNLOAD.split()},
    **{f.__name__: f for f in (get_array_module, is_available, show_config, isfortran, load)},
    **{f.__name__: f for f in (shares_memory, may_share_memory, memoize, clear_memo)},
}
