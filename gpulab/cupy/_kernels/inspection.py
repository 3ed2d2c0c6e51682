"""A C kernel's launch with all of its memory on the host, where it can be inspected."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.cupy._kernels.base import CKernel
from gpulab.cupy._kernels.operands import is_array, is_cupys, is_texture, operand
from gpulab.cupy._kernels.texels import bound_texture
from gpulab.devices.c_modules import CudaModule
from gpulab.devices.current import current
from gpulab.devices.launches import CudaLaunch
from gpulab.devices.virtual import VirtualArray
from gpulab.simt import tuple_like
from gpulab.simt.runtime.arguments import DeviceView, aligned_copy
from gpulab.unbacked import HostArray, UnbackedArray


def launch_on_host(
    kernel: CKernel,
    given: object,
    grid: object,
    block: object,
    args: Sequence[object],
    shared_bytes: int,
) -> CudaLaunch:
    """`given` is `kernel`, or the real CuPy's kernel that it was copied from."""
    on_host: dict[int, HostArray] = {}

    def fetched(arg: object) -> object:
        if is_texture(arg):
            return fetched(bound_texture(arg))
        if isinstance(arg, tuple):
            return tuple_like(arg, map(fetched, arg))
        if not is_array(arg) or isinstance(arg, HostArray):
            return arg
        if id(arg) not in on_host:
            on_host[id(arg)] = _host_items(arg)
        return on_host[id(arg)]

    current().synchronize()
    launch = kernel.launch_for(grid, block, [operand(arg) for arg in args], shared_bytes)
    module = launch.kernel.module
    variables = [_variable(module, symbol, given) for symbol in launch.kernel.interpreted.variables]
    launch.args = tuple(map(fetched, (*launch.args, *variables)))
    return launch


def _variable(module: CudaModule, symbol: str, given: Any) -> object:
    """What a variable holds now. One that the compiler made, such as a string, never changes."""
    initial = module.interpreted.initial_bytes(symbol)
    if symbol not in module.compiled.variables:
        return initial
    if not is_cupys(given, "RawKernel"):
        return current().module_variable(module, symbol)
    import cupy

    memory = cupy.cuda.UnownedMemory(
        given.kernel.module.get_global_var(symbol), initial.size, given
    )
    return cupy.ndarray(initial.shape, np.uint8, cupy.cuda.MemoryPointer(memory, 0))


def _host_items(array: Any) -> HostArray:
    """With its alignment, and its strides, which a kernel may have been told of."""
    if isinstance(array, VirtualArray):
        if isinstance(array.items, UnbackedArray):
            return array.items
        view = array.items.view(DeviceView)
        view.flags.writeable = False  # An inspection copies its results back to writable arrays.
        return view
    if current().dry_run:
        return UnbackedArray(array.shape, array.dtype).strided(array.shape, array.strides)
    import cupy

    reaches = [
        (length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)
    ]
    before = -sum(min(reach, 0) for reach in reaches)
    span = (sum(map(abs, reaches)) + array.itemsize) * bool(array.size)
    data = cupy.ndarray((span,), np.uint8, array.data - before).get()
    items = np.ndarray(array.shape, array.dtype, data, before * bool(span), array.strides)
    return aligned_copy(items, array.data.ptr)
