"""FITS images, with their scaling. Astropy reads the headers."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.extras import import_extra
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import MOST_AXES, StoredArray, check_shape
from gpulab.errors import GpuLabError
from gpulab.units import MiB, format_size

if TYPE_CHECKING:
    from astropy.io.fits import Header

SIGNATURE = rb"SIMPLE  ="
MOST_HEADER_BYTES = 8 * MiB
"""Of all the headers up to the image's own: about 100,000 cards."""

_BLOCK_BYTES = 2880
_UP_TO_END = re.compile(rb"(?:.{80})*?END(?![\w-])", re.DOTALL)
_MOST_LISTED = 20
_STORED = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
# FITS has one signedness for each width, and gets the other by a shift of half the range.
_SHIFTED = {(8, -(2**7)): "i1", (16, 2**15): "u2", (32, 2**31): "u4", (64, 2**63): "u8"}


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    """The HDU with the given number or name, else the first that holds an image."""
    seen = []
    for index, (header, start) in enumerate(_hdus(handle)):
        name = str(header.get("EXTNAME", "" if index else "PRIMARY")).strip().upper()
        content = _content(header)
        chosen = str(options.hdu).strip().upper() in (str(index), name)
        if content == "an image" and (chosen or options.hdu is None):
            return StoredArray(Layout(_encoding(header), _shape(header)), start)
        seen.append(f"{index} {name}".strip() + f" holds {content}")
    wanted = "" if options.hdu is None else f" in an HDU {options.hdu}"
    listed = ", ".join(seen[:_MOST_LISTED]) + ", and more" * (len(seen) > _MOST_LISTED)
    raise GpuLabError(
        f"{handle.name} has no plain image{wanted}: HDU {listed}. Choose an image, as "
        f"with {spell(hdu=1)}; read a table or a compressed image with Astropy, and give the array."
    )


def _hdus(handle: FileHandle) -> Iterator[tuple["Header", int]]:
    """Each header, and where its data start."""
    fits = import_extra("astropy.io.fits", "fits", f"{handle.name} is a FITS file")
    at, allowance = 0, MOST_HEADER_BYTES
    while at == 0 or handle.peek(at, 8) == b"XTENSION":
        cards = _cards(handle, at, allowance)
        header = fits.Header.fromstring(cards)
        _shape(header)  # Astropy would work out the size from whatever the cards hold.
        if not all(type(header.get(key, 0)) is int for key in ("BITPIX", "PCOUNT", "GCOUNT")):
            raise ValueError("BITPIX, PCOUNT or GCOUNT is not a whole number")
        yield header, at + len(cards)
        at += len(cards) + max(0, header.data_size_padded)
        allowance -= len(cards)


def _cards(handle: FileHandle, start: int, allowance: int) -> bytes:
    """The blocks of one header. Left to itself, Astropy seeks END through a file of any size."""
    blocks = []
    for at in range(start, start + allowance, _BLOCK_BYTES):
        blocks.append(block := handle.peek(at, _BLOCK_BYTES))
        if len(block) < _BLOCK_BYTES:
            raise ValueError("the file ends before the END card's block does")
        if _UP_TO_END.match(block):
            return b"".join(blocks)
    raise ValueError(f"no END card comes within the limit of {format_size(MOST_HEADER_BYTES)}")


def _shape(header: "Header") -> tuple[int, ...]:
    axes = header["NAXIS"]
    if type(axes) is not int or not 0 <= axes <= MOST_AXES:
        raise ValueError(f"NAXIS is {axes!r}, not a whole number from 0 to {MOST_AXES}")
    shape = tuple(header[f"NAXIS{axis}"] for axis in range(axes, 0, -1))
    check_shape(shape)
    return shape


def _content(header: "Header") -> str:
    if header.get("ZIMAGE"):
        return "a compressed image"
    if header.get("GROUPS"):
        return "random groups"
    if header.get("XTENSION", "IMAGE").strip() != "IMAGE":
        return "a table"
    return "an image" if header["NAXIS"] else "no data"


def _encoding(header: "Header") -> Encoding:
    """Items get the type that Astropy would give them."""
    bitpix, scale, zero = header["BITPIX"], header.get("BSCALE", 1), header.get("BZERO", 0)
    if bitpix not in _STORED:
        raise ValueError(f"BITPIX is {bitpix}")
    if not (math.isfinite(scale) and math.isfinite(zero)):
        raise ValueError(f"BSCALE is {scale} and BZERO is {zero}")
    stored = np.dtype(_STORED[bitpix])
    blank = header.get("BLANK") if bitpix > 0 else None
    if (scale, zero, blank) == (1, 0, None):
        return Encoding(stored)
    shifted = _SHIFTED.get((bitpix, zero)) if (scale, blank) == (1, None) else None
    decoded = np.dtype(shifted or ("f4" if bitpix in (8, 16, -32) else "f8"))
    if blank is not None:  # One that no stored item can equal marks nothing.
        blank = int(blank) if np.iinfo(stored).min <= blank <= np.iinfo(stored).max else None
    return Encoding(stored, scale=float(scale), zero=float(zero), blank=blank, decoded=decoded)
