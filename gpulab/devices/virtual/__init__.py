"""A GPU made of NumPy: real results, predicted times, and no race forgiven."""

from gpulab.devices.virtual.arrays import VirtualArray, VirtualPointer
from gpulab.devices.virtual.device import VirtualDevice
from gpulab.devices.virtual.registry import active_device, dry_run_device, virtual_device

__all__ = [
    "VirtualArray",
    "VirtualDevice",
    "VirtualPointer",
    "active_device",
    "dry_run_device",
    "virtual_device",
]
