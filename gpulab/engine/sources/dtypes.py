"""Names for the type of an item: NumPy's, and SigMF's."""

import re
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpulab.engine.layout import Encoding
from gpulab.errors import GpuLabError

Order = Literal["<", ">"]

NATIVE: Order = "<" if np.little_endian else ">"
ORDER_NAMES = {"<": "little", ">": "big"}

_ORDERS: dict[str, Order] = {"<": "<", ">": ">", "little": "<", "big": ">"}
_ORDERS |= {"=": NATIVE, "native": NATIVE}
_SIGMF_ORDERS: dict[str, Order] = {"le": "<", "be": ">"}
_ITEMS = "bool, integers, float16, float32, float64, complex64 and complex128"
# Radio tools write `cs16` for SigMF's `ci16`.
_SIGMF = re.compile(r"([cr])(f32|f64|[isu](?:8|16|32))(?:_(le|be))?")


class StatedType(NamedTuple):
    """What a dtype's name says."""

    encoding: Encoding
    """In native byte order."""
    order: Order | None
    """A plain `f4` states none."""


def parse_dtype(given: DTypeLike) -> StatedType:
    """The type that `given` names."""
    name, order = given, None
    if isinstance(given, str):
        name = given.strip()
        # Taken off by hand: NumPy forgets a native sign, and knows no ">float32".
        if order := _ORDERS.get(name[:1]):
            name = name[1:]
        if name[:2].isalpha() and len(name) > 2:  # Not a short code: `B` is not `b`, nor `U4` `u4`.
            name = name.lower()
        if (sigmf := parse_sigmf_type(name)) and not (order and sigmf.order):
            return StatedType(sigmf.encoding, order or sigmf.order)
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if not _is_number(dtype):
        raise GpuLabError(
            f"{given!r} is not a dtype that gpulab reads: those are {_ITEMS}. Give a name such as "
            "float32; a letter and a size in bytes, such as f4, >f4 or i2; or for radio samples "
            "SigMF's name, such as ci16_le or cu8."
        )
    order = order or (None if dtype.isnative else _ORDERS[dtype.byteorder])
    return StatedType(Encoding(dtype.newbyteorder("=")), order)


def parse_sigmf_type(name: str) -> StatedType | None:
    """Integers are centred and scaled to lie between -1 and 1, as the sigmf library does it."""
    if not (match := _SIGMF.fullmatch(name)):
        return None
    is_complex, kind, bits = match[1] == "c", match[2][0].replace("s", "i"), int(match[2][1:])
    order = _SIGMF_ORDERS.get(match[3])
    if kind == "f":
        item = np.dtype(f"c{bits // 4}" if is_complex else f"f{bits // 8}")
        return StatedType(Encoding(item), order)
    part_bytes = 8 if bits == 32 else 4
    encoding = Encoding(
        np.dtype(f"{kind}{bits // 8}"),
        scale=2.0 ** (1 - bits),
        zero=-1.0 if kind == "u" else 0.0,
        decoded=np.dtype(f"c{2 * part_bytes}" if is_complex else f"f{part_bytes}"),
        iq=is_complex,
    )
    return StatedType(encoding, order)


def parse_byte_order(name: str | None) -> Order | None:
    """`<` or `>`, from `big`, `little`, `native` or NumPy's signs for them."""
    if name is None:
        return None
    if order := _ORDERS.get(re.sub(r"[-_ ]?endian$", "", str(name).strip().lower())):
        return order
    raise GpuLabError(f"There is no byte order {name!r}. Use big, little or native.")


def describe_items(encoding: Encoding) -> str:
    """For a message: `big-endian int16`, `int16 I/Q pairs`, `int16 times 0.5 plus 3`."""
    stored = encoding.stored
    text = "24-bit integers" if encoding.packed24 else stored.name
    if not stored.isnative:
        text = f"{ORDER_NAMES[stored.str[0]]}-endian {text}"
    if encoding.iq:
        return f"{text} I/Q pairs"
    if (encoding.scale, encoding.zero) != (1, 0):
        text += f" times {encoding.scale} plus {encoding.zero}"
    return text if encoding.blank is None else f"{text} with {encoding.blank} for a blank"


def check_items(dtype: np.dtype, holder: str) -> None:
    """Refuse items that a GPU has no type for."""
    if _is_number(dtype):
        return
    if dtype.hasobject:
        raise GpuLabError(
            f"{holder} holds Python objects, which gpulab never unpickles and a GPU cannot use. "
            "Make an array of numbers, as with `array.astype('f8')`."
        )
    cure = f"Take one field, as with `array[{dtype.names[0]!r}]`" if dtype.names else "Convert it"
    raise GpuLabError(f"{holder} holds items of type {dtype}. {cure}: gpulab reads {_ITEMS}.")


def _is_number(dtype: np.dtype) -> bool:
    return dtype.kind in "biufc" and dtype.char not in "gG"
