"""`@cuda.jit`, and `kernel[blocks, threads, stream, shared_bytes](...)`."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from gpulab.cuda import transfers
from gpulab.cuda.arrays import DeviceNDArray, as_cuda_array, is_cuda_array, raw_on
from gpulab.cuda.streams import StreamOrZero, queue_of
from gpulab.devices.base import Device
from gpulab.devices.current import current
from gpulab.devices.handles import DeviceArray
from gpulab.devices.launches import NumbaLaunch
from gpulab.errors import KernelError, RaceError
from gpulab.simt import Dim3, Kernel, check_arguments, launch_shape, tuple_like
from gpulab.unbacked import HostArray

_OPTIONS = {
    *("cache", "debug", "fastmath", "forceinline", "inline", "launch_bounds", "lineinfo", "lto"),
    *("max_registers", "opt", "shared_memory_carveout"),
}
_FORALL_THREADS = 256

Borrowed = list[tuple[DeviceArray, Any]]


class Dispatcher(Kernel):
    """A kernel that can be launched on the current device."""

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise KernelError(
                f"A launch is {self.name}[blocks, threads](...), with a stream and the bytes of "
                "dynamic shared memory as optional third and fourth entries."
            )
        grid, block, stream, shared_bytes = (*configuration, 0, 0)[:4]
        grid, block = launch_shape(grid, block, shared_bytes)
        return functools.partial(self._launch, grid, block, stream, int(shared_bytes))

    def forall(
        self, ntasks: int, tpb: int = 0, stream: StreamOrZero = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """A launch of at least `ntasks` threads, `tpb` to a block."""
        if ntasks == 0:
            return lambda *args: None
        threads = tpb or _FORALL_THREADS
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._check_is_kernel()
        raise KernelError(
            f"A kernel needs to know how many threads to start: {self.name}[blocks, threads](...)."
        )

    def _check_is_kernel(self) -> None:
        if self.device:
            raise KernelError(f"{self.name} is a device function. Call it from inside a kernel.")

    def _launch(
        self,
        grid: Dim3,
        block: Dim3,
        stream: StreamOrZero,
        shared_bytes: int,
        /,
        *args: Any,
        **named: Any,
    ) -> None:
        """Does not block, unless a NumPy argument has to be copied there and back."""
        self._check_is_kernel()
        if named:
            raise KernelError(
                f"A launch takes nothing by name, and is given {next(iter(named))}=. Write "
                f"{self.name}[blocks, threads, stream](...), with the arguments in order."
            )
        device = current()
        queue = queue_of(stream, device)
        args = _adopted(args)
        check_arguments(args)
        borrowed: Borrowed = []
        arguments = _on_device(args, device, stream, borrowed)
        try:
            device.launch(NumbaLaunch(self, grid, block, arguments, shared_bytes), queue)
        except (KernelError, RaceError) as error:
            # The message names the kernel's line. The interpreter's own frames would bury it.
            error.__traceback__ = None
            raise
        for array, host in borrowed:
            if host.flags.writeable:
                transfers.download(device, array, host, 0)


def _adopted(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """`args`, with other libraries' device arrays as our own."""
    return tuple(
        [
            arg if isinstance(arg, DeviceNDArray) or not is_cuda_array(arg) else as_cuda_array(arg)
            for arg in args
        ]
    )


def _on_device(value: Any, device: Device, stream: StreamOrZero, borrowed: Borrowed) -> Any:
    """`value` as `device` takes it. NumPy arrays are uploaded, and noted in `borrowed`."""
    if isinstance(value, tuple):
        return tuple_like(value, [_on_device(item, device, stream, borrowed) for item in value])
    if not isinstance(value, HostArray):
        return raw_on(device, value) if is_cuda_array(value) else value
    if stream:
        raise KernelError(
            "Numba takes a NumPy array as a kernel's argument only in stream 0. "
            "Upload it first, with cuda.to_device(array, stream=stream)."
        )
    borrowed.append((transfers.upload(device, value, 0), value))
    return borrowed[-1][0]


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a function a kernel or, with `device=True`, a function that kernels can call.

    Takes Numba's signatures and compiler options.
    """
    if unknown := sorted(options.keys() - _OPTIONS):
        raise KernelError(
            f"gpulab's cuda.jit has no option {unknown[0]}. It has device, "
            f"{', '.join(sorted(_OPTIONS))}."
        )
    is_function = callable(func_or_sig)
    signature = None if is_function else func_or_sig

    def decorate(function: Callable[..., Any]) -> Dispatcher:
        kernel = Dispatcher(function, device=device, signature=signature, options=options)
        functools.update_wrapper(kernel, function, updated=())
        return kernel

    return decorate(func_or_sig) if is_function else decorate
