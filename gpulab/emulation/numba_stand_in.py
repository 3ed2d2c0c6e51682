"""What `import numba` gives while imports are redirected: Numba, with gpulab's CUDA target."""

import importlib.util
import sys

from gpulab import cuda as cuda
from gpulab.simt.numba import signatures as _signatures

_WITHOUT_NUMBA = {**_signatures.TYPES, "types": sys.modules[__name__]}
"""What a browser, which has no Numba, is given besides."""


def vectorize(*args: object, **options: object) -> object:
    """Numba's `vectorize`, or gpulab's if the target is "cuda"."""
    return _decorator("vectorize", args, options)


def guvectorize(*args: object, **options: object) -> object:
    """Numba's `guvectorize`, or gpulab's if the target is "cuda"."""
    return _decorator("guvectorize", args, options)


def _decorator(name: str, args: tuple[object, ...], options: dict[str, object]) -> object:
    home = cuda if options.get("target") == "cuda" else importlib.import_module("numba")
    return getattr(home, name)(*args, **options)


def __getattr__(name: str) -> object:
    if name.startswith("__") and name not in ("__version__", "__all__"):
        raise AttributeError(name)
    if importlib.util.find_spec("numba"):
        return getattr(importlib.import_module("numba"), name)
    if name not in _WITHOUT_NUMBA:
        raise AttributeError(f"numba.{name} needs Numba, of which only the CUDA API is here.")
    return _WITHOUT_NUMBA[name]


def __dir__() -> list[str]:
    has_numba = importlib.util.find_spec("numba")
    return sorted(
        {"cuda", *(dir(importlib.import_module("numba")) if has_numba else _WITHOUT_NUMBA)}
    )
