"""For use in kernels: arithmetic on float16 numbers, such as `hadd` and `hfma`."""

from typing import Any

from gpulab.simt import library_name as _library_name


def __getattr__(name: str) -> Any:
    return _library_name("fp16", name)
