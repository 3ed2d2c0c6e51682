"""`cupy.cuda.runtime`: the calls of CUDA's runtime API that introductory programs make."""

from gpulab.cuda import context as _context
from gpulab.cupy import _front
from gpulab.cupy._core import device as _device
from gpulab.cupy._core import memory as _memory
from gpulab.cupy._core import memory_pool as _pool
from gpulab.cupy._core import pointers as _pointers
from gpulab.cupy._core import status as _status
from gpulab.cupy._core import streams as _streams
from gpulab.cupy._core.current import virtual_gpu as _virtual_gpu
from gpulab.cupy._core.status import CUDARuntimeError
from gpulab.devices.virtual import CUDA_VERSION as _CUDA_VERSION

is_hip = False
memcpyHostToHost, memcpyHostToDevice, memcpyDeviceToHost, memcpyDeviceToDevice = range(4)
memcpyDefault = 4
streamDefault, streamNonBlocking = 0, 1
streamLegacy, streamPerThread = _streams.LEGACY, _streams.PER_THREAD
errorInvalidValue, errorMemoryAllocation = _status.INVALID_VALUE, _status.NO_MEMORY
cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned = 0, 1
cudaChannelFormatKindFloat, cudaChannelFormatKindNone = 2, 3
cudaResourceTypeArray, cudaResourceTypeMipmappedArray = 0, 1
cudaResourceTypeLinear, cudaResourceTypePitch2D = 2, 3
cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder = range(4)
cudaFilterModePoint, cudaFilterModeLinear = 0, 1
cudaReadModeElementType, cudaReadModeNormalizedFloat = 0, 1
cudaArrayDefault, cudaArraySurfaceLoadStore = 0, 2
globals().update({f"cudaDevAttr{name}": n for name, n in _device.ATTRIBUTE_NUMBERS.items()})

profilerStart, profilerStop = _context.profile_start, _context.profile_stop
getDevice = _device.get_device_id
getDeviceProperties = _device.properties
memGetInfo = _memory.free_and_total

_SIDES = {
    memcpyHostToHost: (False, False),
    memcpyHostToDevice: (False, True),
    memcpyDeviceToHost: (True, False),
    memcpyDeviceToDevice: (True, True),
}
"""Whether the source, and the target, are on the device."""
_allocated: dict[int, _pool.Memory] = {}


def runtimeGetVersion() -> int:
    """The CUDA that the virtual GPU follows: 1000 times the major version plus 10 the minor."""
    return _CUDA_VERSION


driverGetVersion = runtimeGetVersion


def getDeviceCount() -> int:
    return 1


def setDevice(device: int) -> None:
    _status.check_device(device)


def deviceGetAttribute(attrib: int, device: int) -> object:
    names = {number: name for name, number in _device.ATTRIBUTE_NUMBERS.items()}
    if attrib not in names:
        reason = f"the profile has no attribute {attrib}. Device().attributes shows what it has."
        raise CUDARuntimeError(errorInvalidValue, reason)
    return _device.attributes(device)[names[attrib]]


def deviceSynchronize() -> None:
    _virtual_gpu().synchronize()


def streamCreate() -> int:
    """The handle of a new stream."""
    return _streams.Stream().ptr


def streamDestroy(stream: int) -> None:
    """A virtual stream holds nothing that must be freed."""


def streamSynchronize(stream: int) -> None:
    (device := _virtual_gpu()).synchronize(_streams.stream_at(device, stream))


def malloc(size: int) -> int:
    """The address of `size` bytes of device memory, which last until `free`."""
    memory = _pool.Memory(size)
    _allocated[memory.ptr] = memory
    return memory.ptr


def free(ptr: int) -> None:
    """Wait for the device, and free what `malloc` gave."""
    deviceSynchronize()
    if _allocated.pop(ptr, None) is None and ptr:
        raise CUDARuntimeError(
            errorInvalidValue, "malloc did not give this pointer, or it is freed."
        )


def memcpy(dst: int, src: int, size: int, kind: int) -> None:
    """Copy in the default stream. Blocks, unless both sides are on the device."""
    _check_direction(dst, src, size, kind)
    _pointers.copy(dst, src, size)


def memcpyAsync(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    """Queue a copy. With pageable memory it blocks all the same."""
    _check_direction(dst, src, size, kind)
    _pointers.copy(dst, src, size, stream)


def memset(ptr: int, value: int, size: int) -> None:
    _pointers.fill(ptr, value, size)


def memsetAsync(ptr: int, value: int, size: int, stream: int) -> None:
    _pointers.fill(ptr, value, size, stream)


def _check_direction(dst: int, src: int, size: int, kind: int) -> None:
    sides = _memory.is_on_device(src), _memory.is_on_device(dst)
    if size and kind != memcpyDefault and _SIDES.get(kind) != sides:
        origin, to = ("the device" if side else "the host" for side in sides)
        raise CUDARuntimeError(
            errorInvalidValue,
            f"this copy goes from {origin} to {to}, which is not kind {kind}. The target comes "
            "first; memcpyDefault suits any direction.",
        )


_front.forward_on_gpu(__name__)
