"""NumPy's .npy files, formats 1 to 3."""

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, check_items, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.engine.sources.warning import warn

# Format 3 differs from 2 only in how it encodes the names of fields, which numbers do not have.
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,
}


def recognises(head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX)


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    handle.stream.seek(0)
    version = np.lib.format.read_magic(handle.stream)
    if version not in _HEADER_READERS:
        raise ValueError(f"format {version[0]}.{version[1]} is not known")
    shape, fortran_order, dtype = _HEADER_READERS[version](handle.stream)
    if any(length < 0 for length in shape):
        raise ValueError(f"its shape is {shape}")
    check_items(dtype, handle.name)
    layout = Layout(Encoding(dtype), shape, "F" if fortran_order else "C")
    extent = StoredArray(layout, handle.stream.tell())
    if extent.stop < handle.size and options.count is None:
        warn(
            f"{handle.name} has {handle.size - extent.stop:,} bytes after its array, as when more "
            "is appended to a .npy file, and they are left out. Save all the data as one array, "
            f"or confirm with {spell(count=layout.count)}."
        )
    return extent
