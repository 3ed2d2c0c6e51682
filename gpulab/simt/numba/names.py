"""The part of Numba's `cuda` module that has a meaning only inside a kernel."""

import functools
import re
import sys
from types import ModuleType
from typing import Any, NoReturn

from gpulab.errors import KernelError
from gpulab.simt.numba.signatures import named_dtype

SUBMODULES = ("bf16", "cg", "fp16", "libdevice")
_C_NAMES = {"char": "int8", "short": "int16", "int": "int32", "long": "int64", "longlong": "int64"}
_C_NAMES |= {f"u{name}": f"u{item}" for name, item in _C_NAMES.items()}
_C_NAMES |= {"float": "float32", "double": "float64"}
VECTORS = {
    alias: f"{item}x{size}"
    for name, item in _C_NAMES.items()
    for size in range(1, 5)
    for alias in (f"{name}{size}", f"{item}x{size}")
}
"""Each name of a vector type, such as `float4`, with Numba's own name for it, `float32x4`."""


class KernelName:
    """Stands for `numba.cuda.<numba_name>`. Using it on the host is an error."""

    def __init__(self, numba_name: str, members: str = "") -> None:
        self.numba_name = numba_name
        self._members = {name: kernel_name(f"{numba_name}.{name}") for name in members.split()}

    def __getattr__(self, name: str) -> Any:
        if name in ("x", "y", "z") and self.numba_name.endswith(("Idx", "Dim")):
            self._refuse()
        if name.startswith("_") or name not in self._members:
            raise AttributeError(name)
        return self._members[name]

    def __dir__(self) -> list[str]:
        return list(self._members)

    def __repr__(self) -> str:
        return f"cuda.{self.numba_name}"

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise KernelError(
            f"{self!r} has a meaning only inside a kernel. Put @cuda.jit on the function that "
            "uses it, and launch that with kernel[blocks, threads](...)."
        )

    __call__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = _refuse
    __rfloordiv__ = __rmod__ = _refuse


@functools.cache
def kernel_name(numba_name: str, members: str = "", /) -> Any:
    """Typed as Any, since what a name gives is decided when its kernel is compiled."""
    return KernelName(numba_name, members)


def module_path(module: object) -> str | None:
    """ "" for our `cuda` module or Numba's, "cg." for the `cuda.cg` of either, and so on."""
    name = module.__name__ if isinstance(module, ModuleType) else ""
    found = re.fullmatch(rf"(?:gpulab|numba)\.cuda(?:\.({'|'.join(SUBMODULES)}))?|{__name__}", name)
    return found and (f"{found[1]}." if found[1] else "")


def our_name_for(value: object) -> object:
    """What `from numba.cuda import grid` gave, as the name of ours that means the same."""
    home = getattr(value, "__module__", None)
    if not isinstance(home, str) or not home.startswith("numba.") or named_dtype(value) is not None:
        return value
    if getattr(value, "__name__", "") == "literal_unroll":
        return literal_unroll
    for module in ("numba.cuda", *(f"numba.cuda.{name}" for name in SUBMODULES)):
        theirs = vars(sys.modules[module]) if module in sys.modules else {}
        for name, member in theirs.items():
            if member is value and module != "numba.cuda":
                return kernel_name(f"{module_path(sys.modules[module])}{name}")
            if member is value and (name in __all__ or name in VECTORS):
                return globals().get(name) or kernel_name(VECTORS[name])
    return value


threadIdx = kernel_name("threadIdx")
blockIdx = kernel_name("blockIdx")
blockDim = kernel_name("blockDim")
gridDim = kernel_name("gridDim")
grid = kernel_name("grid")
gridsize = kernel_name("gridsize")
laneid = kernel_name("laneid")
warpsize = kernel_name("warpsize")

shared = kernel_name("shared", "array")
local = kernel_name("local", "array")
const = kernel_name("const", "array_like")
atomic = kernel_name(
    "atomic", "add sub and_ or_ xor inc dec exch max min nanmax nanmin cas compare_and_swap"
)

syncthreads = kernel_name("syncthreads")
syncthreads_and = kernel_name("syncthreads_and")
syncthreads_count = kernel_name("syncthreads_count")
syncthreads_or = kernel_name("syncthreads_or")
syncwarp = kernel_name("syncwarp")
threadfence = kernel_name("threadfence")
threadfence_block = kernel_name("threadfence_block")
threadfence_system = kernel_name("threadfence_system")
nanosleep = kernel_name("nanosleep")

shfl_sync = kernel_name("shfl_sync")
shfl_up_sync = kernel_name("shfl_up_sync")
shfl_down_sync = kernel_name("shfl_down_sync")
shfl_xor_sync = kernel_name("shfl_xor_sync")
all_sync = kernel_name("all_sync")
any_sync = kernel_name("any_sync")
eq_sync = kernel_name("eq_sync")
ballot_sync = kernel_name("ballot_sync")
match_any_sync = kernel_name("match_any_sync")
match_all_sync = kernel_name("match_all_sync")
activemask = kernel_name("activemask")
lanemask_lt = kernel_name("lanemask_lt")

popc = kernel_name("popc")
brev = kernel_name("brev")
clz = kernel_name("clz")
ffs = kernel_name("ffs")
fma = kernel_name("fma")
cbrt = kernel_name("cbrt")
selp = kernel_name("selp")
literal_unroll = kernel_name("literal_unroll")

ldca = kernel_name("ldca")
ldcg = kernel_name("ldcg")
ldcs = kernel_name("ldcs")
ldcv = kernel_name("ldcv")
ldlu = kernel_name("ldlu")
stcg = kernel_name("stcg")
stcs = kernel_name("stcs")
stwb = kernel_name("stwb")
stwt = kernel_name("stwt")

__all__ = [name for name, value in list(globals().items()) if isinstance(value, KernelName)]
