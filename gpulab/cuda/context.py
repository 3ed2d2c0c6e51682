"""The device as a whole."""

from dataclasses import dataclass

from gpulab.devices.base import Device, MemoryInfo
from gpulab.devices.current import current
from gpulab.simt import limits


@dataclass(frozen=True)
class DeviceInfo:
    """What a GPU says of itself, under the driver's names."""

    name: str
    compute_capability: tuple[int, int]
    MULTIPROCESSOR_COUNT: int
    L2_CACHE_SIZE: int
    ASYNC_ENGINE_COUNT: int

    id = 0
    WARP_SIZE = limits.WARP_THREADS
    MAX_THREADS_PER_BLOCK = limits.BLOCK_THREADS
    MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z = limits.BLOCK_DIMENSIONS
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = limits.GRID_DIMENSIONS
    MAX_SHARED_MEMORY_PER_BLOCK = limits.SHARED_BYTES
    TOTAL_CONSTANT_MEMORY = limits.CONSTANT_BYTES


class Context:
    """This process's share of a GPU."""

    def __init__(self, device: Device) -> None:
        self._device = device

    @property
    def device(self) -> DeviceInfo:
        if self._device.kind == "cuda":
            return _real_info(self._device.name)
        gpu = self._device.profile.gpu
        name = f"virtual {self._device.name}"
        return DeviceInfo(
            name, gpu.compute_capability, gpu.multiprocessors, gpu.l2_bytes, gpu.copy_engines
        )

    def get_memory_info(self) -> MemoryInfo:
        """Free and total device memory, in bytes."""
        return self._device.memory()

    def synchronize(self) -> None:
        """Block until every stream is done."""
        self._device.synchronize()


def _real_info(name: str) -> DeviceInfo:
    """Asks the card, since one that was never calibrated has another card's profile."""
    from cupy.cuda import runtime

    card = runtime.getDeviceProperties(runtime.getDevice())
    counts = (card[key] for key in ("multiProcessorCount", "l2CacheSize", "asyncEngineCount"))
    return DeviceInfo(name, (card["major"], card["minor"]), *counts)


def current_context() -> Context:
    """The current device's context, which knows how much memory is free."""
    return Context(current())


def get_current_device() -> DeviceInfo:
    """The name, the size and the limits of the current device."""
    return current_context().device


def synchronize() -> None:
    """Block until every stream is done."""
    current().synchronize()


def is_available() -> bool:
    """Always true: where there is no GPU, there is the virtual one."""
    return True
