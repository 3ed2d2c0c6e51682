"""For use in kernels: CUDA C's mathematical functions, such as `rsqrtf` and `sincos`."""

from typing import Any

from gpulab.simt import library_name as _library_name


def __getattr__(name: str) -> Any:
    return _library_name("libdevice", name)
