"""What a caller may say about a source, and how messages spell it."""

import numbers
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from gpulab.errors import GpuLabError
from gpulab.units import Size, parse_size

Order = Literal["<", ">"]

NATIVE: Order = "<" if np.little_endian else ">"
ORDER_NAMES = {"<": "little", ">": "big"}
READ_METHODS = ("pread", "mmap")

_ORDERS: dict[str, Order] = {"<": "<", ">": ">", "little": "<", "big": ">"}
_ORDERS |= {"=": NATIVE, "native": NATIVE}
_ITEMS = "bool, integers, float16, float32, float64, complex64 and complex128"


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

    def __post_init__(self) -> None:
        for name, least in (("count", 0), ("channels", 1), ("channel", 0)):
            object.__setattr__(self, name, _whole(name, getattr(self, name), least))
        if self.read_method not in READ_METHODS:
            raise GpuLabError(f"There is no read method {self.read_method!r}. Use pread or mmap.")

    @property
    def offset_bytes(self) -> int:
        return parse_size(self.offset, "offset")

    @property
    def item(self) -> np.dtype | None:
        """The stated type of an item, in native order."""
        return None if self.dtype is None else _parse_dtype(self.dtype)[0]

    @property
    def order(self) -> Order | None:
        """The stated byte order. A plain `f4` states none."""
        in_dtype = None if self.dtype is None else _parse_dtype(self.dtype)[1]
        apart = parse_byte_order(self.byte_order)
        if in_dtype and apart and in_dtype != apart:
            raise GpuLabError(
                f"The dtype {self.dtype} is {ORDER_NAMES[in_dtype]}-endian, but the byte order "
                f"is given as {ORDER_NAMES[apart]}. State it once."
            )
        return in_dtype or apart


def parse_byte_order(name: str | None) -> Order | None:
    """`<` or `>`, from `big`, `little`, `native` or NumPy's signs for them."""
    if name is None:
        return None
    if order := _ORDERS.get(re.sub(r"[-_ ]?endian$", "", str(name).strip().lower())):
        return order
    raise GpuLabError(f"There is no byte order {name!r}. Use big, little or native.")


def check_items(dtype: np.dtype, holder: str) -> None:
    """Refuse items that a GPU has no type for."""
    if dtype.kind in "biufc" and dtype.char not in "gG":
        return
    if dtype.hasobject:
        raise GpuLabError(
            f"{holder} holds Python objects, which gpulab never unpickles and a GPU cannot use. "
            "Make an array of numbers, as with `array.astype('f8')`."
        )
    cure = f"Take one field, as with `array[{dtype.names[0]!r}]`" if dtype.names else "Convert it"
    raise GpuLabError(f"{holder} holds items of type {dtype}. {cure}: gpulab reads {_ITEMS}.")


def spell(**settings: object) -> str:
    """Settings as typed in Python and in a shell: `dtype=">f4" (--dtype ">f4")`."""
    keywords, flags = [], []
    for name, value in settings.items():
        typed = f'"{value}"' if isinstance(value, str) else str(value)
        flag = "--" + name.replace("_", "-")
        keywords.append(f"{name}={typed}")
        flags.append(flag if value is True else f"{flag} {typed}")
    return f"{', '.join(keywords)} ({' '.join(flags)})"


def _parse_dtype(given: DTypeLike) -> tuple[np.dtype, Order | None]:
    name, order = given, None
    if isinstance(given, str):
        name = given.strip()
        # Taken off by hand: NumPy forgets a native sign, and knows no ">float32".
        if order := _ORDERS.get(name[:1]):
            name = name[1:]
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "biufc" or dtype.char in "gG":
        raise GpuLabError(
            f"{given!r} is not a dtype that gpulab reads: those are {_ITEMS}. Give a name such as "
            "float32, or a letter and a size in bytes, such as f4, >f4 or i2."
        )
    return dtype.newbyteorder("="), order or (None if dtype.isnative else _ORDERS[dtype.byteorder])


def _whole(name: str, value: Any, least: int) -> int | None:
    """A Python int, since one of NumPy's could overflow. `1e6` will do."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and least <= int(value):
        return int(value)
    raise GpuLabError(f"{name} is {value!r}. Give a whole number, {least} or more.")
