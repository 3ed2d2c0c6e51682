"""For use in kernels: the `bfloat16` type, and arithmetic on it."""

from typing import Any

from gpulab.simt import library_name as _library_name


def __getattr__(name: str) -> Any:
    return _library_name("bf16", name)
