"""Whether this machine has a GPU that gpulab can use, and if not, why."""

import ctypes
import functools
import importlib.util
import sys
from dataclasses import dataclass

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_OLDEST_DRIVER = 12


@dataclass(frozen=True)
class Problem:
    """Why the GPU cannot be used, and what to do about it."""

    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


@functools.cache
def driver() -> ctypes.CDLL | None:
    """NVIDIA's driver library, if it is installed."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA version that the driver supports."""
    library, version = driver(), ctypes.c_int()
    if library is None or library.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000, version.value % 1000 // 10


def install_advice() -> str:
    """How to get the CUDA packages that fit this driver."""
    major, _ = driver_version() or (13, 0)
    return (
        "In the gpulab folder, run `python3 start.py`, or "
        f'`pip install ".[cuda{min(major, 13)}]"` in your own environment.'
    )


@functools.cache
def why_no_gpu() -> Problem | None:
    """The first thing that stands between gpulab and a GPU; None if nothing does."""
    return _driver_problem() or _cupy_problem()


def _driver_problem() -> Problem | None:
    library, version = driver(), driver_version()
    if library is None or version is None:
        if sys.platform == "darwin":
            return Problem("macOS has no CUDA.", "Use the virtual GPU, or another machine.")
        return Problem(
            "No NVIDIA driver is installed.",
            "If this machine has an NVIDIA GPU, install driver 525 or later; "
            "if not, use the virtual GPU.",
        )
    if version[0] < _OLDEST_DRIVER:
        return Problem(
            f"The NVIDIA driver supports CUDA {version[0]}.{version[1]}, and gpulab needs 12.",
            "Update to driver 525 or later, then run `python3 start.py` again.",
        )
    status = library.cuInit(0)
    if status == _NO_DEVICE:
        return Problem(
            "The NVIDIA driver sees no GPU.",
            "Check that `nvidia-smi` lists one and that CUDA_VISIBLE_DEVICES does not hide it.",
        )
    if status:
        return Problem(
            f"The NVIDIA driver did not start (CUDA error {status}).",
            "Run `nvidia-smi` for details; after a driver update, restart the machine.",
        )
    return None


def _cupy_problem() -> Problem | None:
    if importlib.util.find_spec("cupy") is None:
        return Problem("There is a GPU, but CuPy is not installed.", install_advice())
    try:
        import cupy

        # A CuPy built for another CUDA imports well and fails at its first compile.
        cupy.arange(2).get()
    except Exception as error:
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        return Problem(f"CuPy cannot run a kernel on this GPU ({reason}).", install_advice())
    return None
