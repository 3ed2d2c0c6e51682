"""NumPy's .npy files, formats 1 to 3."""

import functools
import io

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.dtypes import check_items
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray, check_shape
from gpulab.engine.sources.warning import warn

SIGNATURE = rb"\x93NUMPY"
MOST_HEADER_BYTES = 10_000
"""NumPy's own limit."""

# Format 3 differs from 2 only in how it encodes the names of fields, which numbers do not have.
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,
}


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    width = 2 if handle.peek(6, 1) == b"\1" else 4
    nbytes = int.from_bytes(handle.peek(8, width), "little")
    if nbytes > MOST_HEADER_BYTES:
        raise ValueError(f"it claims {nbytes:,} bytes, and the limit is {MOST_HEADER_BYTES:,}")
    extent = _parse(handle.peek(0, 8 + width + nbytes))
    layout = extent.layout
    check_items(layout.encoding.stored, handle.name)
    if extent.stop < handle.size and options.count is None:
        warn(
            f"{handle.name} has {handle.size - extent.stop:,} bytes after its array, as when more "
            "is appended to a .npy file, and they are left out. Save all the data as one array, "
            f"or confirm with {spell(count=layout.count)}."
        )
    return extent


@functools.lru_cache(maxsize=256)
def _parse(header: bytes) -> StoredArray:
    """Cached, since the files of a list mostly share one header."""
    stream = io.BytesIO(header)
    version = np.lib.format.read_magic(stream)
    if version not in _HEADER_READERS:
        raise ValueError(f"format {version[0]}.{version[1]} is not known")
    shape, fortran_order, dtype = _HEADER_READERS[version](stream)
    check_shape(shape)
    return StoredArray(Layout(Encoding(dtype), shape, "F" if fortran_order else "C"), len(header))
