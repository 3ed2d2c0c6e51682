"""Whether this system can run the compiled readers."""

import importlib
import os
import sys
import warnings

from gpulab.errors import GpuLabWarning


def can_compile_readers() -> bool:
    """Whether `read_queue` suits this system, and loads. It warns if it suits but does not load."""
    if sys.platform != "linux" or os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return False
    try:
        importlib.import_module("gpulab.devices.read_queue")
    except Exception as error:  # Numba has many ways to fail.
        warnings.warn(
            f"The compiled readers cannot be loaded ({error!s:.200}), so slower ones are used. "
            "Set NUMBA_CACHE_DIR to a folder that you may write in.",
            GpuLabWarning,
            stacklevel=2,
        )
        return False
    return True
