"""Where items come from. A source delivers stored bytes; the GPU decodes them."""

import os
from typing import cast

import numpy as np

from gpulab.engine.sources.arrays import open_array
from gpulab.engine.sources.base import Extent, Source
from gpulab.engine.sources.files import open_file
from gpulab.engine.sources.options import SourceOptions
from gpulab.errors import GpuLabError
from gpulab.unbacked import HostArray

__all__ = ["Extent", "Source", "SourceOptions", "open_source"]


def open_source(source: object, options: SourceOptions) -> Source:
    """Open a path or a NumPy array, and check it against `options`. Use it in a `with` block."""
    if isinstance(source, HostArray):
        return open_array(cast(np.ndarray, source), options)
    if isinstance(source, str | os.PathLike):
        return open_file(source, options)
    raise GpuLabError(
        f"The source is of type {type(source).__name__}. Give a file's path or a NumPy array: "
        "`np.asarray(x)` makes one from a list, and `x.get()` from a CuPy array."
    )
