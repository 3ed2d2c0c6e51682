"""`cupy.cuda.Device`, and what the virtual GPU says of itself."""

from dataclasses import dataclass
from typing import NoReturn, Self, SupportsInt

from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.memory import free_and_total
from gpulab.cupy._core.status import check_device
from gpulab.simt import limits


class Figures(dict[str, object]):
    """A GPU's properties or attributes: those that its profile records."""

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"The virtual GPU's profile has no {name}. It has {', '.join(self)}.")


def properties(device: int) -> Figures:
    """The GPU's name, size and limits, under the names in `cudaDeviceProp`."""
    check_device(device)
    gpu = virtual_gpu().profile.gpu
    recorded = {
        _property_name(name): value
        for name, value in gpu.attributes.items()
        if not name.startswith(_NOT_PROPERTIES)
    }
    return Figures(
        recorded,
        name=f"virtual {gpu.name}".encode(),
        major=gpu.compute_capability[0],
        minor=gpu.compute_capability[1],
        totalGlobalMem=gpu.memory_bytes,
        totalConstMem=limits.CONSTANT_BYTES,
        multiProcessorCount=gpu.multiprocessors,
        l2CacheSize=gpu.l2_bytes,
        asyncEngineCount=gpu.copy_engines,
        warpSize=limits.WARP_THREADS,
        maxThreadsPerBlock=limits.BLOCK_THREADS,
        maxThreadsDim=limits.BLOCK_DIMENSIONS,
        maxGridSize=limits.GRID_DIMENSIONS,
        sharedMemPerBlock=limits.SHARED_BYTES,
        regsPerBlock=gpu.registers_per_multiprocessor,
        maxThreadsPerMultiProcessor=gpu.threads_per_multiprocessor,
        maxBlocksPerMultiProcessor=gpu.blocks_per_multiprocessor,
        sharedMemPerMultiprocessor=gpu.shared_bytes_per_multiprocessor,
        regsPerMultiprocessor=gpu.registers_per_multiprocessor,
        concurrentKernels=1,
        canMapHostMemory=1,
        unifiedAddressing=1,
        managedMemory=1,
        cooperativeLaunch=1,
        integrated=0,
    )


ATTRIBUTE_NUMBERS = {
    "MaxThreadsPerBlock": 1,
    **{f"MaxBlockDim{axis}": 2 + place for place, axis in enumerate("XYZ")},
    **{f"MaxGridDim{axis}": 5 + place for place, axis in enumerate("XYZ")},
    "MaxSharedMemoryPerBlock": 8,
    "TotalConstantMemory": 9,
    "WarpSize": 10,
    "MaxRegistersPerBlock": 12,
    "ClockRate": 13,
    "MultiProcessorCount": 16,
    "Integrated": 18,
    "CanMapHostMemory": 19,
    "ConcurrentKernels": 31,
    "MemoryClockRate": 36,
    "GlobalMemoryBusWidth": 37,
    "L2CacheSize": 38,
    "MaxThreadsPerMultiProcessor": 39,
    "AsyncEngineCount": 40,
    "UnifiedAddressing": 41,
    "MaxSharedMemoryPerMultiprocessor": 81,
    "MaxRegistersPerMultiprocessor": 82,
    "ManagedMemory": 83,
    "CooperativeLaunch": 95,
    "MaxSharedMemoryPerBlockOptin": 97,
    "MaxBlocksPerMultiprocessor": 106,
}
"""The part of the enumeration `cudaDeviceAttr` that programs commonly ask for."""
_PROPERTY_NAMES = {
    "MaxSharedMemoryPerBlock": "sharedMemPerBlock",
    "TotalConstantMemory": "totalConstMem",
    "MaxRegistersPerBlock": "regsPerBlock",
    "MaxSharedMemoryPerMultiprocessor": "sharedMemPerMultiprocessor",
    "MaxRegistersPerMultiprocessor": "regsPerMultiprocessor",
    "MaxBlocksPerMultiprocessor": "maxBlocksPerMultiProcessor",
    "MaxSharedMemoryPerBlockOptin": "sharedMemPerBlockOptin",
    "GlobalMemoryBusWidth": "memoryBusWidth",
    "GpuOverlap": "deviceOverlap",
    "EccEnabled": "ECCEnabled",
    "KernelExecTimeout": "kernelExecTimeoutEnabled",
    "PciBusId": "pciBusID",
    "PciDeviceId": "pciDeviceID",
    "PciDomainId": "pciDomainID",
}
_NOT_PROPERTIES = "MaxBlockDim", "MaxGridDim", "MaxSurface", "MaxTexture", "Reserved9"


def _property_name(attribute: str) -> str:
    return _PROPERTY_NAMES.get(attribute, attribute[0].lower() + attribute[1:])


def attributes(device: int) -> Figures:
    """The same figures, under the names in `cudaDeviceAttr`."""
    known = properties(device)
    for axis, block, grid in zip(
        "XYZ", limits.BLOCK_DIMENSIONS, limits.GRID_DIMENSIONS, strict=True
    ):
        known[f"maxBlockDim{axis}"], known[f"maxGridDim{axis}"] = block, grid
    named = {name: _property_name(name) for name in ATTRIBUTE_NUMBERS}
    own = {name: known[other] for name, other in named.items() if other in known}
    return Figures({**virtual_gpu().profile.gpu.attributes, **own})


@dataclass(init=False, repr=False, order=True)
class Device:
    """A GPU, by its number. Only number 0 can be used."""

    id: int

    def __init__(self, device: SupportsInt | None = None) -> None:
        self.id = 0 if device is None else int(device)

    def __int__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}>"

    def use(self) -> Self:
        check_device(self.id)
        return self

    __enter__ = use

    def __exit__(self, *exception: object) -> None:
        """There is no other device to go back to."""

    def synchronize(self) -> None:
        """Block until every stream is done."""
        check_device(self.id)
        virtual_gpu().synchronize()

    @property
    def compute_capability(self) -> str:
        """Such as "90"."""
        return "{major}{minor}".format_map(properties(self.id))

    @property
    def mem_info(self) -> tuple[int, int]:
        """Free and total bytes."""
        check_device(self.id)
        return free_and_total()

    @property
    def attributes(self) -> Figures:
        return attributes(self.id)

    @property
    def pci_bus_id(self) -> str:
        """Where the card sat when it was calibrated."""
        return "{PciDomainId:04X}:{PciBusId:02X}:{PciDeviceId:02X}.0".format_map(self.attributes)


def get_device_id() -> int:
    """The current GPU's number."""
    return 0


def get_compute_capability() -> str:
    """The current GPU's, such as "90"."""
    return Device().compute_capability
