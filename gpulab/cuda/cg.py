"""For use in kernels: cooperative groups. `this_grid().sync()` is a barrier for the whole grid."""

from typing import Any

from gpulab.simt import library_name as _library_name


def __getattr__(name: str) -> Any:
    return _library_name("cg", name)
