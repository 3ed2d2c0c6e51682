"""What `import numba` gives while imports are redirected: Numba, with gpulab's CUDA target."""

import importlib.util
import re
import sys

import numpy as np

from gpulab import cuda as cuda

_TYPE_NAME = re.compile(r"(u?int|float|complex)\d+|types")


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
    # A browser has no Numba, and a kernel takes NumPy's types too.
    if _TYPE_NAME.fullmatch(name) and not importlib.util.find_spec("numba"):
        return sys.modules[__name__] if name == "types" else getattr(np, name)
    return getattr(importlib.import_module("numba"), name)


def __dir__() -> list[str]:
    return sorted({"cuda", *dir(importlib.import_module("numba"))})
