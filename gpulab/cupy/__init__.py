"""CuPy, on whichever device is current.

On a GPU each name is CuPy's own. On the virtual one, and in a dry run, it comes from `_core`,
which computes with NumPy and logs what CuPy would launch.
"""

from typing import TYPE_CHECKING, Any

from gpulab.cupy import _front
from gpulab.cupy._core.namespace import NAMES as _NAMES

__version__ = "14.2.0"

_HOMES: dict[str, str] = {
    "ElementwiseKernel": "gpulab.cupy._kernels.elementwise",
    "RawKernel": "gpulab.cupy._kernels.raw",
    "RawModule": "gpulab.cupy._kernels.raw",
    "ReductionKernel": "gpulab.cupy._kernels.reduction",
    "get_default_memory_pool": "gpulab.cupy._core.allocator",
    "get_default_pinned_memory_pool": "gpulab.cupy._core.pinned",
}
"""The module of each name that loads on first use."""

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


globals().update(_NAMES)
__all__ = sorted([*_NAMES, *_HOMES])
# Widely copied, though CuPy keeps it private.
_HOMES["_default_memory_pool"] = "gpulab.cupy._core.allocator"
_front.forward_on_gpu(__name__, _HOMES)
