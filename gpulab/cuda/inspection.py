"""`gpulab.inspect_kernel`: the interpreter's report, with times for the current device."""

from gpulab.cuda.arrays import DeviceNDArray, raw_on
from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualArray
from gpulab.simt import Report
from gpulab.simt.inspection import inspect_launch, on_host


def inspect_kernel(
    kernel: object, grid: object, block: object, *args: object, shared_bytes: int = 0
) -> Report:
    """Run `kernel[grid, block](*args)` on the CPU, and report on its traffic and predicted time.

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

    return inspect_launch(
        kernel, grid, block, args, shared_bytes, device.profile, fetch, dry_run=device.dry_run
    )
