"""The device that CuPy's calls go to."""

from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualDevice
from gpulab.errors import GpuLabError


def virtual_gpu() -> VirtualDevice:
    """The virtual GPU that is current."""
    device = current()
    if not isinstance(device, VirtualDevice):
        raise GpuLabError(
            "This belongs to the virtual GPU, and a real one is current. Use it in the "
            "`gpulab.use` block or the dry run that it came from."
        )
    return device
