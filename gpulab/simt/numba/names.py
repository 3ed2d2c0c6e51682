"""The part of Numba's `cuda` module that has a meaning only inside a kernel."""

from typing import Any, NoReturn

from gpulab.errors import KernelError


class KernelName:
    """Stands for `numba.cuda.<numba_name>`. Using it on the host is an error."""

    def __init__(self, numba_name: str, members: str = "") -> None:
        self.numba_name = numba_name
        self._members = {name: KernelName(f"{numba_name}.{name}") for name in members.split()}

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


def _name(numba_name: str, members: str = "") -> Any:
    """Typed as Any, since what a name gives is decided when its kernel is compiled."""
    return KernelName(numba_name, members)


threadIdx = _name("threadIdx")
blockIdx = _name("blockIdx")
blockDim = _name("blockDim")
gridDim = _name("gridDim")
grid = _name("grid")
gridsize = _name("gridsize")
laneid = _name("laneid")
warpsize = _name("warpsize")

shared = _name("shared", "array")
local = _name("local", "array")
const = _name("const", "array_like")
atomic = _name(
    "atomic", "add sub and_ or_ xor inc dec exch max min nanmax nanmin cas compare_and_swap"
)

syncthreads = _name("syncthreads")
syncthreads_and = _name("syncthreads_and")
syncthreads_count = _name("syncthreads_count")
syncthreads_or = _name("syncthreads_or")
syncwarp = _name("syncwarp")
threadfence = _name("threadfence")
threadfence_block = _name("threadfence_block")
threadfence_system = _name("threadfence_system")
nanosleep = _name("nanosleep")

shfl_sync = _name("shfl_sync")
shfl_up_sync = _name("shfl_up_sync")
shfl_down_sync = _name("shfl_down_sync")
shfl_xor_sync = _name("shfl_xor_sync")
all_sync = _name("all_sync")
any_sync = _name("any_sync")
eq_sync = _name("eq_sync")
ballot_sync = _name("ballot_sync")
match_any_sync = _name("match_any_sync")
match_all_sync = _name("match_all_sync")
activemask = _name("activemask")
lanemask_lt = _name("lanemask_lt")

popc = _name("popc")
brev = _name("brev")
clz = _name("clz")
ffs = _name("ffs")
fma = _name("fma")
cbrt = _name("cbrt")
selp = _name("selp")

__all__ = [name for name, value in list(globals().items()) if isinstance(value, KernelName)]
