"""What a caller may say about a source, and how messages spell it."""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import DTypeLike

from gpulab.engine.layout import Encoding
from gpulab.engine.sources.dtypes import (
    ORDER_NAMES,
    Order,
    StatedType,
    parse_byte_order,
    parse_dtype,
)
from gpulab.errors import GpuLabError
from gpulab.units import Size, parse_size

__all__ = ["SourceOptions", "parse_byte_order", "spell"]

READ_METHODS = ("pread", "mmap")


@dataclass(frozen=True)
class SourceOptions:
    """How to read a source. A header, where there is one, must agree with what is said here."""

    dtype: DTypeLike | None = None
    byte_order: str | None = None
    offset: Size = 0
    """Bytes to skip at the start of raw data."""
    count: int | None = None
    """Items to keep, counted once a channel is chosen."""
    channels: int | None = None
    """How many channels take turns in the data."""
    channel: int | None = None
    hdu: int | str | None = None
    raw: bool = False
    """Take the file as bare items, whatever it looks like."""
    read_method: str = "pread"
    dataset: str | None = None
    """The name of an array in an HDF5 file or a Zarr group, or of a SigMF archive's recording."""

    def __post_init__(self) -> None:
        for name, least in (("count", 0), ("channels", 1), ("channel", 0)):
            object.__setattr__(self, name, _whole(name, getattr(self, name), least))
        if not isinstance(self.dataset, str | None):
            raise GpuLabError(f"dataset is {self.dataset!r}. Give its name, as text.")
        if self.read_method not in READ_METHODS:
            raise GpuLabError(f"There is no read method {self.read_method!r}. Use pread or mmap.")

    @cached_property
    def offset_bytes(self) -> int:
        unset = type(self.offset) is int and self.offset == 0
        return 0 if unset else parse_size(self.offset, "offset")

    @cached_property
    def encoding(self) -> Encoding | None:
        """The stated type of an item, in the stated byte order or else the native one."""
        if self._stated is None:
            return None
        native = self._stated.encoding
        if self.order is None:
            return native
        return replace(native, stored=native.stored.newbyteorder(self.order))

    @cached_property
    def _stated(self) -> StatedType | None:
        return None if self.dtype is None else parse_dtype(self.dtype)

    @cached_property
    def order(self) -> Order | None:
        """The stated byte order. A plain `f4` states none."""
        in_dtype = self._stated.order if self._stated else None
        apart = parse_byte_order(self.byte_order)
        if in_dtype and apart and in_dtype != apart:
            raise GpuLabError(
                f"The dtype {self.dtype} is {ORDER_NAMES[in_dtype]}-endian, but the byte order "
                f"is given as {ORDER_NAMES[apart]}. State it once."
            )
        return in_dtype or apart


def spell(**settings: object) -> str:
    """Settings as typed in Python and in a shell: `dtype=">f4" (--dtype ">f4")`."""
    keywords, flags = [], []
    for name, value in settings.items():
        typed = f'"{value}"' if isinstance(value, str) else str(value)
        flag = "--" + name.replace("_", "-")
        keywords.append(f"{name}={typed}")
        flags.append(flag if value is True else f"{flag} {typed}")
    return f"{', '.join(keywords)} ({' '.join(flags)})"


def _whole(name: str, value: Any, least: int) -> int | None:
    """A Python int, since one of NumPy's could overflow. `1e6` will do."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and least <= int(value):
        return int(value)
    raise GpuLabError(f"{name} is {value!r}. Give a whole number, {least} or more.")
