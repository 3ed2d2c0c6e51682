"""FITS images, with their scaling. Astropy reads the headers."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    from astropy.io.fits import Header

_STORED = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
# FITS has one signedness for each width, and gets the other by a shift of half the range.
_SHIFTED = {(8, -(2**7)): "i1", (16, 2**15): "u2", (32, 2**31): "u4", (64, 2**63): "u8"}


def recognises(head: bytes) -> bool:
    return head.startswith(b"SIMPLE  =")


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    """The HDU with the given number or name, else the first that holds an image."""
    seen = []
    for index, (header, start) in enumerate(_hdus(handle)):
        name = str(header.get("EXTNAME", "" if index else "PRIMARY")).strip().upper()
        content = _content(header)
        chosen = str(options.hdu).strip().upper() in (str(index), name)
        if content == "an image" and (chosen or options.hdu is None):
            shape = tuple(header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1))
            if min(shape) < 0:
                raise ValueError(f"its shape is {shape}")
            return StoredArray(Layout(_encoding(header), shape), start)
        seen.append(f"{index} {name}".strip() + f" holds {content}")
    wanted = "" if options.hdu is None else f" in an HDU {options.hdu}"
    raise GpuLabError(
        f"{handle.name} has no plain image{wanted}: HDU {', '.join(seen)}. Choose an image, as "
        f"with {spell(hdu=1)}; read a table or a compressed image with Astropy, and give the array."
    )


def _hdus(handle: FileHandle) -> Iterator[tuple["Header", int]]:
    """Each header, and where its data start."""
    try:
        from astropy.io.fits import Header
    except ImportError:
        raise GpuLabError(
            f"{handle.name} is a FITS file, and its header needs Astropy. Run `pip install "
            "astropy`, or `python3 start.py --extra fits` in the gpulab folder."
        ) from None
    at = 0
    for index in itertools.count():
        if index and handle.peek(at, 8) != b"XTENSION":
            return
        handle.stream.seek(at)
        header = Header.fromfile(handle.stream)
        start = handle.stream.tell()
        yield header, start
        at = start + max(0, header.data_size_padded)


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
    stored = np.dtype(_STORED[bitpix])
    blank = header.get("BLANK") if bitpix > 0 else None
    if (scale, zero, blank) == (1, 0, None):
        return Encoding(stored)
    shifted = _SHIFTED.get((bitpix, zero)) if (scale, blank) == (1, None) else None
    decoded = np.dtype(shifted or ("f4" if bitpix in (8, 16, -32) else "f8"))
    if blank is not None:  # One that no stored item can equal marks nothing.
        blank = int(blank) if np.iinfo(stored).min <= blank <= np.iinfo(stored).max else None
    return Encoding(stored, scale=float(scale), zero=float(zero), blank=blank, decoded=decoded)
