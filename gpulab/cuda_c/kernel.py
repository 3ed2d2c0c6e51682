"""C kernels that are launched as `kernel[grid, block, stream, shared_bytes](...)`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gpulab.compilers import CudaSource, KernelSignature
from gpulab.cuda import transfers
from gpulab.cuda.arguments import Downloads, on_device
from gpulab.cuda.arrays import DeviceNDArray
from gpulab.cuda.launching import launch_configuration
from gpulab.cuda.streams import Stream, queue_of
from gpulab.cupy._core import streams
from gpulab.cupy._kernels import arguments
from gpulab.cupy._kernels.arguments import ArgumentError
from gpulab.cupy._kernels.base import SignedKernel, on_current_device
from gpulab.devices.base import Device
from gpulab.devices.c_modules import CudaKernel, load_module
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceStream
from gpulab.devices.launches import CudaLaunch
from gpulab.devices.virtual import VirtualDevice
from gpulab.errors import GpuLabError, KernelError, without_our_frames
from gpulab.leniency import always_raised
from gpulab.simt import launch_shape
from gpulab.simt.runtime.arguments import ArgumentPath, map_arguments
from gpulab.unbacked import HostArray


def kernels_of(source: CudaSource) -> dict[str, "CellKernel"]:
    """Compile CUDA C, and give its kernels by name."""
    module = load_module(source)
    by_name: dict[str, list[str]] = {}
    for entry, kernel in module.kernels.items():
        by_name.setdefault(kernel.info.name.partition("<")[0], []).append(entry)
    if not by_name:
        raise GpuLabError(
            "This C has no kernel. Mark a function __global__. For a template, name the instances "
            "that you want, as in `%%cuda_c scale<float>`."
        )
    return {name: CellKernel(source, name, tuple(entries)) for name, entries in by_name.items()}


class CellKernel(SignedKernel):
    """A `__global__` function. Of several with one name, a launch takes the one that fits."""

    def __init__(self, source: CudaSource, name: str, entries: tuple[str, ...]) -> None:
        self._source, self.__name__, self._entries = source, name, entries

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_choices"}

    @functools.cached_property
    def _choices(self) -> list[CudaKernel]:
        return [load_module(self._source).kernels[entry] for entry in self._entries]

    def __repr__(self) -> str:
        return "\n".join(f"__global__ void {kernel.info}" for kernel in self._choices)

    @property
    def ptx(self) -> str:
        """The PTX of the whole cell, as the virtual GPU runs it."""
        return self._choices[0].module.compiled.ptx

    def instance(self, *arguments: object) -> "CellKernel":
        """One instance of a template, such as `tiled.instance("float", 16)`."""
        expression = f"{self.__name__}<{', '.join(map(str, arguments))}>"
        source, compiled = self._source, self._choices[0].module.compiled
        if expression not in compiled.lowered_names:
            source = CudaSource(
                source.code, source.options, (expression,), source.name, source.headers
            )
            compiled = load_module(source).compiled
        return CellKernel(source, self.__name__, (compiled.lowered_names[expression],))

    def get_global(self, name: str) -> DeviceNDArray:
        """A `__constant__` or `__device__` variable of the cell, as a device array."""
        module = self._choices[0].module
        symbols = {variable.name: symbol for symbol, variable in module.compiled.variables.items()}
        if symbols.get(name) not in module.interpreted.variables:
            raise GpuLabError(
                f"This cell has no variable {name!r}. Declare it __constant__ or __device__, "
                "outside any function."
            )
        device, dtype = current(), module.compiled.variables[symbols[name]].type.dtype
        items = device.module_variable(module, symbols[name]).view(dtype.base)
        return DeviceNDArray(device, items.reshape(dtype.shape or (1,)))

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise KernelError(
            f"A kernel needs its number of threads. Write {self.__name__}[blocks, threads](...)."
        )

    def __getitem__(self, configuration: object) -> Callable[..., None]:
        grid, block, stream, shared_bytes = launch_configuration(self.__name__, configuration)
        if isinstance(stream, int) and stream:
            raise KernelError(
                f"The third entry is the stream, and it is {stream}. Unlike in <<< >>>, shared "
                f"bytes come fourth: {self.__name__}[blocks, threads, 0, {stream}](...)."
            )
        return functools.partial(self._launch, grid, block, stream, shared_bytes)

    @without_our_frames
    @always_raised()  # A cell is written for gpulab, so it is never another author's.
    def _launch(
        self,
        grid: object,
        block: object,
        stream: Any,
        shared_bytes: int,
        /,
        *args: object,
        **named: object,
    ) -> None:
        """Does not block, unless a NumPy argument has to be copied there and back."""
        if named:
            raise KernelError(
                f"A launch takes nothing by name, and is given {next(iter(named))}=. Give the "
                f"arguments in order: {self!r}"
            )
        device, downloads = current(), Downloads()
        queue, launch = _queue(device, stream), self.launch_for(grid, block, args, shared_bytes)
        found: dict[ArgumentPath, object] = {}
        map_arguments(launch.args, found.setdefault)
        hosts = {id(arg): arg for arg in found.values() if isinstance(arg, HostArray)}
        moved = dict(
            zip(hosts, on_device((*hosts.values(),), device, stream, downloads), strict=True)
        )
        written = {id(a) for path, a in found.items() if not _only_reads(launch.kernel, path[0])}
        launch.args = map_arguments(launch.args, lambda _, arg: moved.get(id(arg), arg))
        device.launch(on_current_device(launch), queue)
        for array, host in downloads:
            if id(host) in written:
                transfers.download(device, array, host, 0)

    def _signature(self) -> KernelSignature:
        return self._choices[0].info

    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        shape = launch_shape(grid, block, shared_bytes)
        kernel = self._choices[0] if len(self._choices) == 1 else self._fitting(args)
        passed = arguments.checked(kernel.info, args, converts=True)
        return CudaLaunch(kernel, *shape, passed, int(shared_bytes))

    def _fitting(self, args: Sequence[object]) -> CudaKernel:
        fitting = [kernel for kernel in self._choices if arguments.fit(kernel.info, args)]
        if len(fitting) == 1:
            return fitting[0]
        cure = f"Choose one with {self.__name__}.instance(...)." if fitting else "Convert them."
        raise ArgumentError(
            f"These arguments fit {len(fitting) or 'none'} of the kernels called {self.__name__}. "
            f"{cure}\n{self!r}"
        )


def _only_reads(kernel: CudaKernel, position: int) -> bool:
    parameters = kernel.info.parameters
    return bool(parameters and (target := parameters[position].type.target) and target.const)


def _queue(device: Device, stream: Any) -> DeviceStream:
    """A stream of Numba's or of CuPy's. With none, it is CuPy's current one."""
    if isinstance(stream, Stream) or not (stream in (0, None) or hasattr(stream, "ptr")):
        return queue_of(stream, device)
    if isinstance(device, VirtualDevice):
        return streams.current_stream(device, stream or None)
    handle = (stream or device.array_module.cuda.get_current_stream()).ptr
    return device.external_stream(handle) if handle else device.default_stream
