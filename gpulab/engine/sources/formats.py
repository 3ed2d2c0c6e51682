"""Which format a file is in, and what its header says."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from gpulab.engine.sources import audio, fits, hdf5, npy, raw, sigmf, wav
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray, reconcile
from gpulab.errors import GpuLabError

_AS_RAW = f"take the file as bare items with {spell(raw=True)}"


@dataclass(frozen=True)
class FileFormat:
    """A file format with a header that the engine can read."""

    name: str
    read_header: Callable[[FileHandle, SourceOptions], StoredArray]
    signature: bytes = b""
    """A pattern for the file's first bytes."""
    suffixes: tuple[str, ...] = ()
    """A file with one of these must have the signature."""
    allows_offset: bool = False
    """Whether an offset means that the caller has found the items, and wants them read raw."""


_FITS = FileFormat("FITS", fits.read_header, fits.SIGNATURE, (".fits", ".fit", ".fts"))
_HDF5 = FileFormat("HDF5", hdf5.read_header, hdf5.SIGNATURE, allows_offset=True)
_ARCHIVE = FileFormat("SigMF archive", sigmf.read_archive)
_FORMATS = (
    FileFormat(".npy", npy.read_header, npy.SIGNATURE, (".npy",)),
    FileFormat("WAV", wav.read_header, wav.SIGNATURE, (".wav", ".wave")),
    _FITS,
    _HDF5,
    *(
        FileFormat(name, partial(audio.read_header, name), signature, allows_offset=True)
        for name, signature in audio.SIGNATURES.items()
    ),
)
_SIGNATURES = re.compile(b"|".join(b"(%b)" % form.signature for form in _FORMATS), re.DOTALL)
_BY_SUFFIX = {suffix: form for form in _FORMATS for suffix in form.suffixes}
# These start with no signature that bare items could not have too.
_LOSSY = {".mp3": "MP3", ".mp2": "MP2", ".aac": "AAC", ".ac3": "AC-3"}


def open_handle(name: str, options: SourceOptions) -> tuple[FileHandle, FileFormat | None]:
    """The file that holds the items, and its format: None for bare items."""
    recording = None
    if name.endswith((sigmf.META, sigmf.DATA)) and not options.raw:
        recording = sigmf.find_recording(name, options)
    handle = FileHandle(recording.data_name if recording else name)
    try:
        if recording:
            form: FileFormat | None = FileFormat("SigMF", partial(sigmf.describe, recording))
        else:
            form = None if options.raw else _format_of(handle, options)
        if options.hdu is not None and form is not _FITS:
            raise GpuLabError(f"{name} is not read as FITS, so has no HDU. Leave that out.")
        if options.dataset is not None and form not in (_HDF5, _ARCHIVE):
            raise GpuLabError(f"{name} is not read as HDF5, so has no datasets. Leave that out.")
    except BaseException:
        handle.close()
        raise
    return handle, form


def read_header(handle: FileHandle, form: FileFormat, options: SourceOptions) -> StoredArray:
    """All that the file holds, checked against the options."""
    try:
        whole = form.read_header(handle, options)
    except (GpuLabError, Warning):
        raise
    except Exception as error:  # Each library has its own ways to choke on a damaged header.
        reason = next(iter(str(error).splitlines()), type(error).__name__)
        raise GpuLabError(
            f"The {form.name} header of {handle.name} cannot be read ({reason:.200}). "
            f"Write or copy the file again, or {_AS_RAW}, a dtype and an offset."
        ) from error
    # soundfile hands over native samples, so a byte order given for the stored ones is moot.
    decoded_audio = form.name in audio.SIGNATURES
    layout = reconcile(handle.name, whole.layout, options, _AS_RAW, any_order=decoded_audio)
    return whole if layout is whole.layout else replace(whole, layout=layout)


def _format_of(handle: FileHandle, options: SourceOptions) -> FileFormat | None:
    """What a file starts with counts for more than its name."""
    if match := _SIGNATURES.match(handle.head):
        known = _FORMATS[(match.lastindex or 0) - 1]
        return None if known.allows_offset and options.offset_bytes else known
    suffix = handle.name[handle.name.rfind(".") :].lower()
    if suffix == sigmf.ARCHIVE and handle.head.startswith(b"ustar", 257):
        return None if options.offset_bytes else _ARCHIVE
    if suffix in _BY_SUFFIX or suffix in _LOSSY:
        raw.refuse_lookalikes(handle, SourceOptions())
    if suffix in _LOSSY:
        raise GpuLabError(
            f"{handle.name} is named as coded audio ({_LOSSY[suffix]}). Convert it to WAV or "
            f"FLAC, as with ffmpeg, or {_AS_RAW}."
        )
    if form := _BY_SUFFIX.get(suffix):
        raise GpuLabError(
            f"{handle.name} is named as a {form.name} file but does not start as one. "
            f"Check that it was written or copied whole, or {_AS_RAW} and a dtype."
        )
    return None
