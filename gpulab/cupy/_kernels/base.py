"""What every kind of C kernel can do, and the one way by which each is launched."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from gpulab.compilers import CType, CudaSource, KernelSignature
from gpulab.cupy._core import streams
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._kernels import parameters
from gpulab.cupy._kernels.operands import is_array, is_texture
from gpulab.cupy._kernels.texels import bound_texture
from gpulab.devices.base import Device
from gpulab.devices.c_modules import CudaModule, load_module
from gpulab.devices.current import current
from gpulab.devices.launches import CudaLaunch
from gpulab.errors import GpuLabError


class CKernel(ABC):
    """A kernel that reaches the device as CUDA C, whichever way it was written."""

    __name__: str

    @abstractmethod
    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        """What a call with these arguments would launch, checked. The arrays may be the host's."""

    def chunk_arguments(self, x: object, out: object, items: int) -> tuple[object, ...]:
        """For `ops.Map`, which launches a thread for each of the `items` of `x` and `out`."""
        raise GpuLabError(f"Map cannot take {self.__name__}. It needs an item out for each one in.")

    def chunk_dtype(self, dtype: np.dtype) -> np.dtype:
        """For `ops.Map`: the type of `out`, given that of `x`."""
        return dtype


class GeneratedKernel(CKernel):
    """A kernel whose C is written for the types and layouts of each call."""

    def __init__(self) -> None:
        self._sources: dict[tuple[np.dtype, ...], CudaSource] = {}

    @property
    def cached_codes(self) -> dict[tuple[np.dtype, ...], str]:
        """The C that has been compiled, by the types of the arrays. It is ours, not CuPy's."""
        return {types: source.as_one_file() for types, source in self._sources.items()}

    @property
    def cached_code(self) -> str:
        """The first of `cached_codes`."""
        if not self._sources:
            raise GpuLabError(f"{self.__name__} has no C until it has been called. Call it first.")
        return next(iter(self.cached_codes.values()))

    def _load(self, source: CudaSource, args: Sequence[object]) -> CudaModule:
        module = load_module(source)
        self._sources.setdefault(tuple(arg.dtype for arg in args if is_array(arg)), source)
        return module

    def __getstate__(self) -> dict[str, object]:
        """What has been compiled is no setting, so a resumed job must not tell it apart."""
        return vars(self) | {"_sources": {}}


class ParameterizedKernel(GeneratedKernel):
    """A kernel whose inputs and outputs are declared as in "raw T x, float32 y"."""

    def __init__(self, in_params: str, out_params: str, name: str) -> None:
        super().__init__()
        self.name = self.__name__ = parameters.check_name(name)
        self.in_params = parameters.parse(in_params, is_const=True)
        self.out_params = parameters.parse(out_params, is_const=False)
        self.params = self.in_params + self.out_params
        self.nin, self.nout, self.nargs = map(len, (self.in_params, self.out_params, self.params))


class SignedKernel(CKernel):
    """A kernel whose C signature was written by hand."""

    @abstractmethod
    def _signature(self) -> KernelSignature: ...

    def chunk_arguments(self, x: object, out: object, items: int) -> tuple[object, ...]:
        arrays = iter((x, out))
        return tuple(next(arrays) if kind.target else items for kind in self._chunk_types())

    def chunk_dtype(self, dtype: np.dtype) -> np.dtype:
        _, out = (kind.target for kind in self._chunk_types() if kind.target)
        return out.dtype if out.kind == "number" else dtype

    def _chunk_types(self) -> list[CType]:
        kinds = [parameter.type for parameter in self._signature().parameters or ()]
        if sorted(kind.kind for kind in kinds) != ["number", "pointer", "pointer"]:
            raise GpuLabError(
                f"Map cannot launch {self._signature()}. It needs two pointers and a count, as in "
                "(const float* x, float* out, int n)."
            )
        return kinds


def on_current_device(launch: CudaLaunch, device: Device | None = None) -> CudaLaunch:
    """The virtual GPU takes textures as arrays, and the module's variables after the arguments."""
    if (device := device or current()).kind == "virtual":
        kernel = launch.kernel
        launch.args = (
            *(bound_texture(arg) if is_texture(arg) else arg for arg in launch.args),
            *(device.module_variable(kernel.module, s) for s in kernel.interpreted.variables),
        )
    return launch


def issue(launch: CudaLaunch, stream: object = None) -> None:
    """Queue a launch in one of CuPy's streams, or in the current one."""
    device = virtual_gpu()
    device.launch(on_current_device(launch), streams.current_stream(device, stream))
