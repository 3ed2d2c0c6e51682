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
_TO_WAV = "Convert its sound to WAV or FLAC, as with ffmpeg"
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
    rb"fLaC[\x00\x80]": Lookalike("a FLAC file", "Leave the offset out"),
    rb"OggS\x00": Lookalike("coded audio (Ogg)", _TO_WAV),
    rb"ID3[\x02-\x04]\x00": Lookalike("coded audio (MP3)", _TO_WAV),
    rb"wvpk.{4}.\x04": Lookalike("coded audio (WavPack)", _TO_WAV),
    rb"MAC [\x00-\xff]\x0f": Lookalike("coded audio (Monkey's Audio)", _TO_WAV),
    rb"\x00\x00\x00.ftyp": Lookalike("an MP4, M4A or QuickTime file", _TO_WAV),
    rb"\x1a\x45\xdf\xa3.{1,8}\x42": Lookalike("a Matroska or WebM file", _TO_WAV),
    rb"0&\xb2\x75\x8e\x66\xcf\x11": Lookalike("a Windows Media file", _TO_WAV),
    rb"7z\xbc\xaf\x27\x1c": Lookalike("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a\x07": Lookalike("a RAR archive", _UNPACK),
    rb"\x04\x22\x4d\x18[\x40-\x7f]": Lookalike("an LZ4 file", _UNPACK),
    rb"SQLite format 3\x00": Lookalike("an SQLite database", _export("`sqlite3`")),
    rb"GIF8[79]a": Lookalike("a picture", _export("Pillow")),
    rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)": Lookalike("a picture", _export("Pillow")),
    rb"\xff\xfe([\t\r\n -~]\x00){4}|\xfe\xff(\x00[\t\r\n -~]){4}": _TEXT,  # UTF-16
}
# These may hold bare items after a header, so whoever gives an offset may know where.
_HEADERS = {
    rb"RIFF.{4}[A-Z][A-Za-z\d ]{3}": Lookalike("a RIFF file, such as AVI or WebP", "Convert it"),
    rb"FORM.{4}[A-Z\d ]{4}": Lookalike("an IFF file", "Convert it"),
    rb"Creative Voice File": Lookalike("a Creative Voice file", _TO_WAV),
    rb"II\*\x00|MM\x00\*|II\+\x00\x08|MM\x00\+\x00\x08": Lookalike(
        "a TIFF file", _export("tifffile")
    ),
    rb"\x0e\x03\x13\x01": Lookalike("an HDF4 file", _export("pyhdf")),
    rb"ARROW1\x00": Lookalike("an Arrow or Feather file", _export("pyarrow")),
    rb'.{4}\x00{4}\{"': Lookalike("a safetensors file", _export("safetensors")),
    rb"GGUF[\x01-\x03]\x00": Lookalike("a GGUF file", _export("gguf")),
    rb".{128}DICM": Lookalike("a DICOM file", _export("pydicom")),
    rb".{344}n[i+]1\x00|.{4}n[i+]2\x00\r\n": Lookalike("a NIfTI file", _export("nibabel")),
    rb".{208}MAP [\x44\x11]": Lookalike("an MRC file", _export("mrcfile")),
    rb"NRRD000\d": Lookalike("an NRRD file", _export("pynrrd")),
    rb"#ASDF \d": Lookalike("an ASDF file", _export("asdf")),
    rb"TDSm.{4}[\x68\x69]\x12": Lookalike("a TDMS file", _export("npTDMS")),
    rb"BLUE(IEEE|EEEI)": Lookalike("a MIDAS BLUE file", "Convert it with `sigmf_convert`"),
    rb"\x0c\x00{3}HEADER_START": Lookalike("a SIGPROC filterbank file", _export("blimpy")),
    rb"\xc3[\x40\xf0]\xf1\x40.{76}\xc3": Lookalike("a SEG-Y file", _export("segyio")),
    rb"\d{6}[DRQM][ \x00][A-Z\d ]{12}": Lookalike("a miniSEED file", _export("ObsPy")),
    rb"\xd4\xc3\xb2\xa1\x02\x00|\n\r\r\n.{4}\x4d\x3c": Lookalike(
        "a packet capture", _export("Scapy")
    ),
    rb"%PDF-\d": Lookalike("a PDF file", "Check the path"),
}
_ANY_SIGNATURE = re.compile(b"|".join([*_SIGNATURES, *_HEADERS]), re.DOTALL)
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")

_TEXT_SAMPLE_BYTES = 1024
_ROW_OF_NUMBERS = re.compile(r"\[?\s*([-+.\d][-+.\deE]*[,;\s]+){2,}[-+.\deE]*\]?")
_JSON = re.compile(r'[\[\s]*\{\s*"|\[\s*\[\s*[-\d]')
_ENOUGH_RECORDS = 64
_MARKER_TYPES: tuple[tuple[int, Literal["little", "big"]], ...]
_MARKER_TYPES = (4, "little"), (4, "big"), (8, "little"), (8, "big")


def container(handle: FileHandle, start: int) -> Lookalike | None:
    """A format known by its first bytes, of a file that is to be read from byte `start`."""
    if not _ANY_SIGNATURE.match(handle.head):
        return None
    kinds = _SIGNATURES if start else _SIGNATURES | _HEADERS
    return next((kinds[sign] for sign in kinds if re.match(sign, handle.head, re.DOTALL)), None)


def text(handle: FileHandle, start: int) -> Lookalike | None:
    """Printable lines, a row of numbers, or JSON. Bytes that merely fall among the letters pass."""
    if _CONTROL.search(stored := handle.peek(start, _TEXT_SAMPLE_BYTES)):
        return None
    sample = stored.decode("utf-8-sig", errors="replace")
    # A unit or a name in a heading may be in any encoding, so a few strange characters pass.
    decodes = sample.count("\N{REPLACEMENT CHARACTER}") <= len(sample) / 10
    if not (decodes and re.sub(r"[\t\r\n]", "", sample).isprintable()):
        return None
    lines = "\n" in sample and re.search(r"\w\w|\d\s", sample)
    return _TEXT if lines or _ROW_OF_NUMBERS.fullmatch(sample) or _JSON.match(sample) else None


def fortran_records(handle: FileHandle, start: int, stop: int) -> Lookalike | None:
    """A sequential file of Fortran's, if a record's length stands among these bytes."""
    head = handle.head
    for width, order in _MARKER_TYPES:
        length = abs(int.from_bytes(head[:width], order, signed=True))
        # Equal integers would pass for records of their own length.
        if not 0 < length < handle.size or head[: 3 * width] == head[:width] * 3:
            continue
        if any(start < at + width and at < stop for at in _markers(handle, width, order)):
            return Lookalike(
                f"Fortran records with {order}-endian length markers",
                f"Read the first record with {spell(offset=width)} and a count that covers "
                f"its {length:,} bytes, or convert the file with `scipy.io.FortranFile`",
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
