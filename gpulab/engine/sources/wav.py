"""WAV files: RIFF, big-endian RIFX, and RF64 for those over 4 GiB.

SciPy cannot map 24-bit samples, and has no call that reads a header alone. So we find the chunks,
and it reads the file's own format chunk followed by one frame of silence.
"""

import io
import struct
from collections.abc import Iterator

from gpulab.engine.layout import Encoding, Layout
from gpulab.engine.sources.handle import FileHandle
from gpulab.engine.sources.options import SourceOptions, spell
from gpulab.engine.sources.selection import StoredArray
from gpulab.errors import GpuLabError

_UNKNOWN_SIZE = 0xFFFFFFFF  # Left by a program that wrote to a pipe and could not go back.


def recognises(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:12] == b"WAVE"


def read_header(handle: FileHandle, options: SourceOptions) -> StoredArray:
    order = ">" if handle.peek(0, 4) == b"RIFX" else "<"
    chunks = {name: (start, nbytes) for name, start, nbytes in _chunks_up_to_data(handle, order)}
    if b"fmt " not in chunks or b"data" not in chunks:
        raise ValueError("it lacks a format chunk followed by a data chunk")
    format_start, format_bytes = chunks[b"fmt "]
    encoding, channels = _samples(handle, handle.peek(format_start, min(format_bytes, 40)), order)
    start, nbytes = chunks[b"data"]
    if b"ds64" in chunks:
        (nbytes,) = struct.unpack("<Q", handle.peek(chunks[b"ds64"][0] + 8, 8))
    elif nbytes == _UNKNOWN_SIZE:
        nbytes = handle.size - start
    else:
        _check_finished(handle, start, nbytes, order)
    frames = nbytes // (channels * encoding.stride_bytes)
    shape = (frames, channels) if channels > 1 else (frames,)
    return StoredArray(Layout(encoding, shape, interleaved=channels), start)


def _chunks_up_to_data(handle: FileHandle, order: str) -> Iterator[tuple[bytes, int, int]]:
    at, name = 12, b""
    while name != b"data" and at + 8 <= handle.size:
        name, nbytes = struct.unpack(f"{order}4sI", handle.peek(at, 8))
        if not name.strip(b"\0"):
            return
        yield name, at + 8, nbytes
        at += 8 + nbytes + nbytes % 2


def _check_finished(handle: FileHandle, start: int, nbytes: int, order: str) -> None:
    """A recorder that crashed, or passed 4 GiB, leaves samples that its header does not count."""
    after = start + nbytes + nbytes % 2
    (riff_bytes,) = struct.unpack(f"{order}I", handle.peek(4, 4))
    tag = handle.peek(after, 3)
    uncounted = handle.size - max(after, riff_bytes + 8 if nbytes else 0)
    if uncounted > 0 and not tag.isalnum() and (not nbytes or uncounted > 4096):
        raise GpuLabError(
            f"{handle.name} has {uncounted:,} bytes more than its WAV header counts, as when a "
            f"recording is cut off. Mend it with an audio editor, or read it with "
            f"{spell(raw=True, offset=start)} and a dtype."
        )


def _samples(handle: FileHandle, description: bytes, order: str) -> tuple[Encoding, int]:
    from scipy.io import wavfile

    def chunk(name: bytes, body: bytes) -> bytes:
        return name + struct.pack(f"{order}I", len(body)) + body + bytes(len(body) % 2)

    (frame_bytes,) = struct.unpack_from(f"{order}H", description, 12)
    body = b"WAVE" + chunk(b"fmt ", description) + chunk(b"data", bytes(frame_bytes))
    cure = "Convert it to 8, 16, 24 or 32-bit PCM, or to floats."
    try:
        _, frame = wavfile.read(io.BytesIO(chunk(b"RIFX" if order == ">" else b"RIFF", body)))
    except ValueError as error:
        reason = str(error).rstrip(".")
        raise GpuLabError(f"SciPy cannot read {handle.name} ({reason}). {cure}") from error
    encoding = Encoding(frame.dtype, packed24=frame_bytes == 3 * frame.size)
    if frame.size * encoding.stride_bytes != frame_bytes or len(frame) != 1:
        raise GpuLabError(f"{handle.name} packs its samples in a way gpulab cannot undo. {cure}")
    return encoding, frame.size
