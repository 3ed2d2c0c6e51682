"""The errors of CUDA's runtime and of CuPy's memory pool."""

from typing import SupportsInt

from gpulab import errors

INVALID_VALUE, NO_MEMORY, INVALID_DEVICE, INVALID_HANDLE, NOT_READY = 1, 2, 101, 400, 600
INVALID_CHANNELS, INVALID_FILTER, INVALID_NORM = 20, 26, 27
_NAMES = {
    INVALID_CHANNELS: "cudaErrorInvalidChannelDescriptor",
    INVALID_FILTER: "cudaErrorInvalidFilterSetting",
    INVALID_NORM: "cudaErrorInvalidNormSetting",
    INVALID_VALUE: "cudaErrorInvalidValue",
    NO_MEMORY: "cudaErrorMemoryAllocation",
    INVALID_DEVICE: "cudaErrorInvalidDevice",
    INVALID_HANDLE: "cudaErrorInvalidResourceHandle",
    NOT_READY: "cudaErrorNotReady",
}


class CUDARuntimeError(RuntimeError, errors.GpuLabError):
    """A call that CUDA refuses. `status` is its error code."""

    def __init__(self, status: int, reason: str = "") -> None:
        super().__init__(status, reason)
        self.status = status

    def __str__(self) -> str:
        return f"{_NAMES.get(self.status, f'CUDA error {self.status}')}: {self.args[1]}"


class OutOfMemoryError(errors.OutOfMemoryError):
    """A pool cannot get `size` more bytes, on top of its `total` and within its `limit`."""

    def __init__(self, size: int, total: int, limit: int = 0) -> None:
        super().__init__(size, total, limit)

    def __str__(self) -> str:
        size, total, limit = self.args
        allowed = f", and its limit is {limit:,}" * bool(limit)
        return (
            f"Out of memory allocating {size:,} bytes: the pool holds {total:,}{allowed}. Delete "
            "arrays you no longer need, or work in chunks."
        )


def check_device(number: SupportsInt) -> None:
    """Refuse any GPU but the first."""
    if int(number) != 0:
        raise CUDARuntimeError(
            INVALID_DEVICE, f"there is no device {number}. The virtual GPU is device 0, alone."
        )
