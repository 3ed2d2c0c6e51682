"""Sources that a library decodes: h5py and Zarr arrays, coded audio, and the like."""

import numbers
from contextlib import ExitStack

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.base import Source
from gpulab.engine.sources.blocks import MOST_BAND_BYTES, BlockReader, Sliceable
from gpulab.engine.sources.dtypes import check_items
from gpulab.engine.sources.selection import check_shape
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError
from gpulab.units import format_size


class SlicedSource(Source):
    """Anything with a shape, a dtype and slicing. Only the slices being read are in memory."""

    is_read_only = False
    """Whether its files hold all of it, and this process has no way to write to them."""
    place: object = None
    """Which of the arrays in its files it is."""

    def __init__(self, name: str, array: Sliceable, layout: Layout) -> None:
        self.name, self.layout, self.reference = name, layout, array
        self.opened = ExitStack()
        """What was opened on the caller's behalf, to be closed with the source."""
        self._reader = BlockReader(array, name)
        if self._reader.band_rows > 1 and self._reader.band_bytes > MOST_BAND_BYTES:
            warn(
                f"Each chunk of {name} spans {self._reader.band_rows:,} rows, and that many whole "
                f"rows take {format_size(self._reader.band_bytes)}. gpulab reads row by row, so it "
                "will unpack each chunk many times. For speed, store fewer rows in a chunk."
            )

    def read_into(self, buffer: np.ndarray, start: int) -> None:
        self._reader.read_into(buffer, start)

    def has_changed(self) -> bool:
        return self.is_read_only and any(stamp.is_stale() for stamp in self.stamps)

    def version(self) -> object:
        if not self.is_read_only:
            return None
        return [self.place, *((stamp.size, stamp.modified_ns) for stamp in self.stamps)]

    def close(self) -> None:
        self._reader.close()
        self.opened.close()


def layout_of(array: Sliceable, name: str) -> Layout:
    """Check what a sliceable array says of itself."""
    try:
        dtype = np.dtype(array.dtype)
    except TypeError:
        raise GpuLabError(
            f"{name} has the dtype {array.dtype}, which is not one of NumPy's. Give a NumPy "
            "array: a tensor's `.numpy()` makes one without a copy."
        ) from None
    check_items(dtype, name)
    try:
        shape = tuple(int(n) if isinstance(n, numbers.Integral) else n for n in array.shape)
        check_shape(shape)
    except (TypeError, ValueError):
        raise GpuLabError(
            f"{name} has the shape {array.shape!s:.200}. Give an array whose lengths are known."
        ) from None
    return Layout(Encoding(dtype), shape)


def coding_warning(array: Sliceable, name: str) -> str:
    """What to say if, by netCDF's conventions, the numbers stand for other values or for none."""
    attributes = getattr(array, "attrs", {})
    scale, zero = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
    if np.any(scale != 1) or np.any(zero != 0):
        return (
            f"{name} has a scale_factor of {scale} and an add_offset of {zero}, and is read as "
            "stored, without them. Open it with xarray to have them applied, and give its variable."
        )
    for key in ("_FillValue", "missing_value"):
        marks = np.ravel(attributes.get(key, ()))
        if marks.dtype.kind in "iuf" and not np.isnan(marks).all():
            return (
                f"{name} has a {key} of {marks[0]!s}, and such items are read as that number. "
                "Open it with xarray to have them made NaN, and give its variable."
            )
    return ""
