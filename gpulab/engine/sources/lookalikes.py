"""Files that are often taken for raw data, and would give plausible nonsense if read so."""

import re
from typing import Literal, NamedTuple

from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import spell


class Lookalike(NamedTuple):
    """A kind of file that is not raw data, and what to do about it."""

    what: str
    cure: str


def _export(library: str) -> str:
    return f"Read the array with {library} and save it with `np.save`"


_TEXT = Lookalike("text", "Parse it with `np.loadtxt` or pandas and save it with `np.save`")
_UNPACK = "Unpack it first"
_SIGNATURES = {
    rb"\x1f\x8b\x08[\x00-\x1f]": Lookalike("a gzip file", _UNPACK),
    rb"BZh[1-9]1AY&SY": Lookalike("a bzip2 file", _UNPACK),
    rb"\xfd7zXZ\x00": Lookalike("an xz file", _UNPACK),
    rb"\x28\xb5\x2f\xfd": Lookalike("a Zstandard file", _UNPACK),
    rb"PK(\x03\x04|\x05\x06)": Lookalike("a zip archive (as a .npz is)", _UNPACK),
    rb".{257}ustar": Lookalike("a tar archive", _UNPACK),
    rb"(.{512})?\x89HDF\r\n\x1a\n": Lookalike("an HDF5 or netCDF-4 file", _export("h5py")),
    rb"CDF[\x01\x02\x05]": Lookalike("a netCDF file", _export("netCDF4")),
    rb"MATLAB 5\.0 MAT": Lookalike("a MATLAB file", _export("`scipy.io.loadmat`")),
    rb"\x80[\x04\x05]\x95.{4}\x00{4}": Lookalike("a pickle", _export("`pickle`, if you trust it,")),
    rb"GRIB...[\x01\x02]": Lookalike("a GRIB file", _export("cfgrib")),
    rb"II\*\x00\x08\x00{3}|MM\x00\*\x00{3}\x08": Lookalike("a TIFF file", _export("tifffile")),
    rb"PAR1\x15": Lookalike("a Parquet file", _export("pyarrow")),
    rb"fLaC[\x00\x80]|OggS\x00|ID3[\x02-\x04]\x00": Lookalike("coded audio", "Convert it to WAV"),
    rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)": Lookalike("a picture", _export("Pillow")),
    rb"\xff\xfe([\t\r\n -~]\x00){4}|\xfe\xff(\x00[\t\r\n -~]){4}": _TEXT,  # UTF-16
}
_PATTERNS = [(re.compile(start, re.DOTALL), kind) for start, kind in _SIGNATURES.items()]

_TEXT_SAMPLE_BYTES = 1024
_ROW_OF_NUMBERS = re.compile(r"\[?\s*([-+.\d][-+.\deE]*[,;\s]+){2,}[-+.\deE]*\]?")
_JSON = re.compile(r'[\[\s]*\{\s*"|\[\s*\[\s*[-\d]')
_ENOUGH_RECORDS = 64


def container(handle: FileHandle) -> Lookalike | None:
    """A format known by its first bytes."""
    head = handle.peek(0, 520)
    return next((kind for pattern, kind in _PATTERNS if pattern.match(head)), None)


def text(handle: FileHandle, start: int) -> Lookalike | None:
    """Printable lines, a row of numbers, or JSON. Bytes that merely fall among the letters pass."""
    sample = handle.peek(start, _TEXT_SAMPLE_BYTES).decode("utf-8-sig", errors="replace")
    # A unit or a name in a heading may be in any encoding, so a few strange characters pass.
    decodes = sample.count("\N{REPLACEMENT CHARACTER}") <= len(sample) / 10
    if not (decodes and re.sub(r"[\t\r\n]", "", sample).isprintable()):
        return None
    lines = "\n" in sample and re.search(r"\w\w|\d\s", sample)
    return _TEXT if lines or _ROW_OF_NUMBERS.fullmatch(sample) or _JSON.match(sample) else None


def fortran_records(handle: FileHandle, start: int, stop: int) -> Lookalike | None:
    """A sequential file of Fortran's, if a record's length stands among these bytes."""
    orders: tuple[Literal["little", "big"], ...] = ("little", "big")
    for width in (4, 8):
        head = handle.peek(0, 3 * width)
        if head == head[:width] * 3:  # Equal integers would pass for records of their own length.
            continue
        for order in orders:
            if any(start < at + width and at < stop for at in _markers(handle, width, order)):
                return Lookalike(
                    f"Fortran records with {order}-endian length markers",
                    f"Read the first record with {spell(offset=width)} and a count that covers "
                    f"its {_marker(handle, 0, width, order):,} bytes, or convert the file with "
                    "`scipy.io.FortranFile`",
                )
    return None


def _markers(handle: FileHandle, width: int, order: Literal["little", "big"]) -> list[int]:
    """Where a length stands before and after each of the first records; nowhere if they differ."""
    at, places = 0, list[int]()
    while at < handle.size and len(places) < 2 * _ENOUGH_RECORDS:
        length = _marker(handle, at, width, order)
        places += [at, at + width + length]
        at += length + 2 * width
        if not length or at > handle.size or _marker(handle, at - width, width, order) != length:
            return []
    return places


def _marker(handle: FileHandle, at: int, width: int, order: Literal["little", "big"]) -> int:
    # A record of over 2 GiB is written in parts, with negative markers at the joins.
    return abs(int.from_bytes(handle.peek(at, width), order, signed=True))
