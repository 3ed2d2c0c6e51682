"""A digest that tells whether a source is the one that an earlier run read."""

import hashlib

import numpy as np

from gpulab.engine.sources.base import Source
from gpulab.units import KiB, MiB

_PLACES, _PLACE_BYTES, _STEP_BYTES = 16, 4 * KiB, 4 * MiB


def fingerprint(source: Source) -> str:
    """Of the layout, the files' sizes and times, and a sample of the bytes; not of any path.

    A source that no file vouches for, such as an array in memory, is read whole.
    """
    layout, version, nbytes = source.layout, source.version(), source.layout.stored_bytes
    encoding = layout.encoding
    # Field by field: how a class prints itself may change between releases.
    items = encoding.stored.str, encoding.dtype.str, encoding.stride_bytes, encoding.channel
    scaling = encoding.scale, encoding.zero, encoding.blank
    digest = hashlib.sha256(repr((items, scaling, layout.shape, layout.order, version)).encode())
    buffer = np.empty(min(nbytes, _STEP_BYTES if version is None else _PLACE_BYTES), np.uint8)
    step = _STEP_BYTES if version is None else max(_PLACE_BYTES, nbytes // _PLACES)
    for start in range(0, nbytes, step):
        source.read_into(part := buffer[: nbytes - start], start)
        digest.update(part.data)
    return digest.hexdigest()
