"""`gpulab.inspect_kernel`: a report on any kind of kernel, with times for the current device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpulab import simt
from gpulab.cuda.arrays import DeviceNDArray, raw_on
from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualArray
from gpulab.leniency import always_raised
from gpulab.simt.inspection import inspect_launch, on_host

if TYPE_CHECKING:
    from gpulab.cupy._kernels.base import CKernel


class HostLaunch(NamedTuple):
    """A launch as `simt` takes it."""

    kernel: object
    grid: object
    block: object
    args: Sequence[object]


def inspect_kernel(
    kernel: object, grid: object, block: object, *args: object, shared_bytes: int = 0
) -> simt.Report:
    """Run `kernel[grid, block](*args)` on the CPU, and report on its traffic and predicted time.

    `kernel` is Numba's, from a `%%cuda_c` cell, or any of CuPy's kinds. For an ElementwiseKernel
    or a ReductionKernel, give None as the grid and the block.

    As in a launch, each NumPy array is copied to an aligned allocation of its own, and gets the
    result if the kernel ends without a fault. A device array is copied and left as it is.
    Raises `RaceError` or `KernelError` at the first fault. No GPU is needed.

    Inside `gpulab.trace(dry_run=True)`, only a sample of the blocks runs, and nothing is written.
    """
    device = current()

    def fetch(argument: object) -> object:
        # A dry run's downloads move no bytes, so its arrays are read where they lie.
        if device.dry_run and isinstance(argument, DeviceNDArray):
            raw = raw_on(device, argument)
            return raw.items if isinstance(raw, VirtualArray) else on_host(raw)
        return on_host(argument)

    launch = host_launch(kernel, grid, block, args, shared_bytes)
    return inspect_launch(*launch, shared_bytes, device.profile, fetch, dry_run=device.dry_run)


def host_launch(
    kernel: object, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
) -> HostLaunch:
    """A C kernel's PTX, and its checked arguments on the host. Any other is left as it is."""
    if (own := as_c_kernel(kernel)) is None:
        return HostLaunch(kernel, grid, block, args)
    from gpulab.cupy._kernels.inspection import launch_on_host

    with always_raised():
        launch = launch_on_host(own, kernel, grid, block, args, shared_bytes)
    return HostLaunch(launch.kernel.interpreted, launch.grid, launch.block, launch.args)


def as_c_kernel(kernel: object) -> "CKernel | None":
    """`kernel`, if it reaches the device as C. One of the real CuPy's is copied as one of ours."""
    if not type(kernel).__module__.startswith(("cupy", "gpulab.cupy._kernels", "gpulab.cuda_c")):
        return None
    from gpulab.cupy._kernels.foreign import c_kernel

    return c_kernel(kernel)
