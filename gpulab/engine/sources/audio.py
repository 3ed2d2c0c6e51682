"""Audio containers other than WAV. libsndfile decodes them, through soundfile."""

import os
import re
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.blocks import Index
from gpulab.engine.sources.extras import import_extra
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions
from gpulab.engine.sources.selection import StoredArray
from gpulab.engine.sources.warning import warn
from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    from soundfile import SoundFile

SIGNATURES = {
    "FLAC": rb"fLaC[\x00\x80]",
    "AIFF": rb"FORM.{4}AIF[FC]",
    "Sun AU": rb"\.snd\x00\x00|dns\...\x00\x00",
    "Wave64": rb"riff\x2e\x91\xcf\x11",
    "CAF": rb"caff\x00\x01",
    "NIST SPHERE": rb"NIST_1A\n",
}

# The type that each coding is read as, and the bytes that it stores for a sample. Others, such as
# ADPCM, carry state from sample to sample, so a chunk's values could depend on where it starts.
_CODINGS = {"PCM_S8": ("i2", 1), "PCM_U8": ("i2", 1), "ULAW": ("i2", 1), "ALAW": ("i2", 1)}
_CODINGS |= {"PCM_16": ("i2", 2), "PCM_24": ("i4", 3), "PCM_32": ("i4", 4)}
_CODINGS |= {"FLOAT": ("f4", 4), "DOUBLE": ("f8", 8)}
_WRONG_SIZE = re.compile(r"(FORM|riff|SSND|data|Data Size) *: -?\d+ \(should be")
_UNKNOWN_FRAMES = 1 << 62
_CAF_HEADER_BYTES = 8192


class AudioArray:
    """A sound file as an array of frames. Each slice opens it anew, so threads decode at once."""

    thread_safe = True

    def __init__(self, path: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._path, self.shape, self.dtype = path, shape, dtype

    def __getitem__(self, frames: Index, /) -> np.ndarray:
        assert isinstance(frames, slice)  # A frame is too small to be read in parts.
        with _open(self._path) as sound:
            sound.seek(frames.start)
            block = sound.read(frames.stop - frames.start, self.dtype.name)
        if len(block) < frames.stop - frames.start:
            raise EOFError("it has fewer samples than its header says")
        return block


def read_header(kind: str, handle: FileHandle, options: SourceOptions) -> StoredArray:
    import_extra("soundfile", "audio", f"{handle.name} is audio in the {kind} format")
    with _open(handle.name) as sound:
        if sound.subtype not in _CODINGS:
            raise GpuLabError(
                f"{handle.name} is {kind} audio coded as {sound.subtype}, which cannot be read a "
                "chunk at a time. Convert it to WAV or FLAC, as with ffmpeg."
            )
        if sound.frames >= _UNKNOWN_FRAMES:
            raise GpuLabError(
                f"The {kind} header of {handle.name} gives no length, as when a recording is cut "
                "off or written to a pipe. Encode it again, as with ffmpeg."
            )
        if options.count is None and _has_wrong_size(handle, sound):
            warn(
                f"The {kind} header of {handle.name} does not fit the file's size, as when a "
                f"recording or a copy is cut off. {sound.frames:,} frames are read, and there may "
                "have been more. Copy it again, or mend it with an audio editor."
            )
        dtype, channels = np.dtype(_CODINGS[sound.subtype][0]), sound.channels
        shape = (sound.frames, channels) if channels > 1 else (sound.frames,)
        layout = Layout(Encoding(dtype), shape, interleaved=channels)
        array = AudioArray(os.path.abspath(handle.name), shape, dtype)
        return StoredArray(layout, 0, sound.samplerate, lambda: nullcontext(array))


def _open(path: str) -> "SoundFile":
    """By descriptor, which it closes: soundfile would take a name that ends in .raw at its word."""
    import soundfile

    return soundfile.SoundFile(FileHandle(path).fd)


def _has_wrong_size(handle: FileHandle, sound: "SoundFile") -> bool:
    """libsndfile makes the best of such a file. It notes most of them in its log, but not all."""
    spare = handle.size - sound.frames * sound.channels * _CODINGS[sound.subtype][1]
    if sound.format == "AU":
        start = int.from_bytes(handle.head[4:8], "big" if handle.head[:1] == b"." else "little")
        uncounted = spare > start
    elif sound.format == "NIST":
        stated = re.search(rb"sample_count -i (\d+)", handle.head)
        uncounted = stated is not None and int(stated[1]) != sound.frames
    else:
        uncounted = sound.format == "CAF" and spare > _CAF_HEADER_BYTES
    return uncounted or bool(_WRONG_SIZE.search(sound.extra_info))
