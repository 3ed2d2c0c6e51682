"""The GPU in this machine, through CuPy. Importing this package imports CuPy."""

from gpulab.devices.real.device import RealDevice

__all__ = ["RealDevice"]
