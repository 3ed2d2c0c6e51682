"""A GPU made of NumPy: real results, predicted times, and no race forgiven."""

from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.device import VirtualDevice
from gpulab.devices.virtual.registry import acting_for, stand_in_for, virtual_device

__all__ = ["VirtualArray", "VirtualDevice", "acting_for", "stand_in_for", "virtual_device"]
