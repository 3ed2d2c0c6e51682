"""How Python and NumPy get at the array: conversions that download it, and calls handed over."""

import importlib
import pickle
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

import numpy as np

from gpulab.cupy._core import transfers
from gpulab.cupy._core.array import ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.devices.virtual import library
from gpulab.errors import needing_device_array
from gpulab.unbacked import HostArray, UnbackedArray


def _on_host(function: Callable[..., object], cause: str) -> Callable[..., object]:
    """A conversion that needs the items on the host, and so waits for the GPU."""

    def converted(a: ndarray, /, *args: object, **kwargs: object) -> object:
        host = transfers.download(a, cause)
        # A dry run's one number is 0, and must take a format as any other.
        return function(host if a.size > 1 else np.asarray(host), *args, **kwargs)

    return converted


def _host_method(name: str) -> Callable[..., object]:
    return _on_host(lambda host, *args, **kw: getattr(host, name)(*args, **kw), f"{name}()")


def _text(function: Callable[..., str]) -> Callable[..., object]:
    shown = _on_host(function, "print")

    def text(a: ndarray, *spec: str) -> object:
        # What a dry run has left behind must still be fit to look at.
        is_left = isinstance(a._raw.items, UnbackedArray) and not a._raw.owner.dry_run
        return repr(a._raw.items) if is_left else shown(a, *spec)

    return text


def _truth(a: ndarray) -> bool:
    if a.size > 1:
        raise ValueError(
            "The truth value of an array with more than one element is ambiguous. Use a.any() or "
            "a.all()."
        )
    if not a.size:
        warnings.warn("An empty array has no truth value. Use a.size.", DeprecationWarning, 2)
    library.count_test(virtual_gpu())
    return bool(a.size and transfers.download(a, "bool()"))


def _refuse_conversion(a: ndarray, *args: object, **kwargs: object) -> NoReturn:
    raise needing_device_array(
        TypeError(
            "Implicit conversion to a NumPy array is not allowed, since that is a download. Call "
            ".get() on the array."
        )
    )


def _refuse_dlpack(a: ndarray, *args: object, **kwargs: object) -> NoReturn:
    raise BufferError(
        "The virtual GPU's memory cannot be shared through DLPack. Download the array with .get(), "
        "or run on a GPU."
    )


def is_known_array(value: object) -> bool:
    """Whether `value` is NumPy's array, or any library's device array."""
    return isinstance(value, HostArray) or hasattr(type(value), "__cuda_array_interface__")


def _array_ufunc(
    a: ndarray, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: Any
) -> object:
    """`np.sin(a)` is `cp.sin(a)`, and likewise for `scipy.special`."""
    name = ufunc.__name__
    function = _ours("numpy", name) or _ours("scipy.special", name)
    others = [x for x in inputs if not is_known_array(x)]
    if not hasattr(function, method) or any(hasattr(x, "__array_ufunc__") for x in others):
        return NotImplemented
    if "out" in kwargs and len(kwargs["out"]) == 1:
        (kwargs["out"],) = kwargs["out"]
    if name.startswith(("less", "greater", "equal", "not_equal")):
        # NumPy makes the scalar of `np.float32(1) < a` an array before it gets here.
        inputs = tuple(x[()] if isinstance(x, np.ndarray) else x for x in inputs)
    return getattr(function, method)(*inputs, **kwargs)


def _array_function(
    a: ndarray,
    function: Callable[..., object],
    types: Iterable[type],
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
) -> object:
    """`np.sum(a)` is `cp.sum(a)`."""
    ours = _ours(function.__module__, function.__name__)
    if ours in (None, function) or not all(
        issubclass(t, HostArray) or hasattr(t, "__cuda_array_interface__") for t in types
    ):
        return NotImplemented
    return ours(*args, **kwargs)


def _ours(module: str, name: str) -> Any:
    """Our function that stands for one of NumPy's or SciPy's, or None."""
    home = module.replace("scipy", "gpulab.cupyx.scipy").replace("numpy", "gpulab.cupy")
    try:
        return getattr(importlib.import_module(home), name, None)
    except ModuleNotFoundError:
        return None


METHODS: dict[str, object] = {
    **{f"__{f.__name__}__": _on_host(f, f"{f.__name__}()") for f in (int, float, complex, bytes)},
    **{f"__{f.__name__}__": _text(f) for f in (repr, str, format)},
    **{name: _host_method(name) for name in ("item", "tolist", "tobytes", "tofile")},
    **dict.fromkeys(("__dlpack__", "__dlpack_device__", "toDlpack"), _refuse_dlpack),
    "__bool__": _truth,
    "__reduce__": lambda a: (transfers.array, (a.get(order="A"),)),
    "__array__": _refuse_conversion,
    "__array_ufunc__": _array_ufunc,
    "__array_function__": _array_function,
    "dump": lambda a, file: pickle.dump(a, file),
    "dumps": lambda a: pickle.dumps(a),
}
