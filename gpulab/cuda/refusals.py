"""What to say of a name that Numba has and `gpulab.cuda` lacks."""

from gpulab.errors import GpuLabError

_CURES = {
    "managed_array mapped mapped_array mapped_array_like In InOut Out": (
        "Use cuda.pinned_array or cuda.device_array, and copy between them."
    ),
    "per_thread_default_stream external_stream": "Make a stream with cuda.stream().",
    "gpus list_devices select_device detect close": (
        "There is one device: gpulab.use chooses it, and cuda.get_current_device() describes it."
    ),
    "float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 complex64 complex128": (
        "Import that type from numba, or use NumPy's."
    ),
    "reduce Reduce vectorize guvectorize": "Write it as a kernel with @cuda.jit.",
    "defer_cleanup": "Leave it out: it only puts off the freeing of memory.",
    "profiling profile_start profile_stop": "Use gpulab.trace().",
}


class UnsupportedError(GpuLabError, AttributeError):
    """An AttributeError too, so that `hasattr` gives an answer."""


def unsupported(name: str) -> UnsupportedError:
    cures = (cure for names, cure in _CURES.items() if name in names.split())
    fallback = "Check the spelling; if Numba has it, use `from numba import cuda` on a GPU."
    return UnsupportedError(f"gpulab.cuda has no {name}. {next(cures, fallback)}")
