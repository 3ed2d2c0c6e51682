"""The names that programs take from `numba.cuda.devicearray`."""

from gpulab.cuda.arrays import DeviceNDArray, is_cuda_array
from gpulab.cuda.mapping import MappedNDArray
from gpulab.cuda.memory import to_device
from gpulab.cuda.streams import StreamOrZero

__all__ = ["DeviceNDArray", "MappedNDArray", "auto_device", "is_cuda_ndarray"]


def is_cuda_ndarray(obj: object) -> bool:
    """Whether `obj` is a device array of this module's, and not another library's."""
    return isinstance(obj, DeviceNDArray | MappedNDArray)


def auto_device(
    obj: object, stream: StreamOrZero = 0, copy: bool = True
) -> tuple[DeviceNDArray, bool]:
    """`obj` on the device, and whether that took a new array."""
    return to_device(obj, stream, copy), not is_cuda_array(obj)
