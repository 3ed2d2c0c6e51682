"""A big-endian recording through a chunked, in-place FFT, with the usual mistakes left in.

NumPy does the arithmetic, on memory laid out as cuFFT expects it. On a GPU two of the mistakes
reach outside their buffer, which can cost a restart of Python.
"""

from dataclasses import dataclass

import numpy as np

SAMPLES_A_SECOND = 8192
SAMPLES = 4 * SAMPLES_A_SECOND
CHUNKS = 4
"""Each has a buffer of its own. They lie side by side, as a memory pool would place them."""


def recording() -> bytes:
    """A whistle that wavers, over a steady hum, as big-endian float32."""
    time = np.arange(SAMPLES) / SAMPLES_A_SECOND
    pitch = 2300 + 1100 * np.sin(np.pi * time)
    whistle = np.sin(2 * np.pi * np.cumsum(pitch) / SAMPLES_A_SECOND)
    return (whistle + np.sin(2 * np.pi * 512 * time) / 2).astype(">f4").tobytes()


@dataclass(frozen=True)
class ChunkedFft:
    """The program's choices. The defaults are the right ones."""

    fft_size: int = 128
    swapped: bool = True
    batch_from_bytes: bool = False
    padded: bool = True

    @property
    def frames(self) -> int:
        """In one chunk."""
        return SAMPLES // CHUNKS // self.fft_size

    @property
    def batch(self) -> int:
        """The frames that the plan is told to transform."""
        return self.frames * (4 if self.batch_from_bytes else 1)

    @property
    def row_floats(self) -> int:
        """What the program sets aside for a frame."""
        return self.fft_size + 2 * self.padded

    @property
    def buffer_floats(self) -> int:
        return self.frames * self.row_floats

    @property
    def touched_floats(self) -> int:
        """In place, cuFFT steps by the size of a frame's result, whatever was allocated."""
        return self.batch * (self.fft_size + 2)

    def upload(self, stored: bytes) -> np.ndarray:
        """The buffers, filled. The memory after them is not the program's, and holds NaN."""
        memory = np.full(CHUNKS * self.buffer_floats + self.touched_floats, np.nan, np.float32)
        samples = np.frombuffer(stored, ">f4" if self.swapped else "<f4")
        self._rows(memory)[:] = 0
        self._rows(memory)[:, : self.fft_size] = samples.reshape(-1, self.fft_size)
        return memory

    def download(self, memory: np.ndarray) -> np.ndarray:
        """A row of complex values for each frame, from where the program believes them to be."""
        return self._rows(memory).view(np.complex64)

    @np.errstate(all="ignore")
    def spectra(self, stored: bytes) -> np.ndarray:
        """What the program makes of `stored`."""
        memory = self.upload(stored)
        for chunk in range(CHUNKS):
            rows = memory[chunk * self.buffer_floats :][: self.touched_floats]
            rows = rows.reshape(self.batch, -1)
            rows.view(np.complex64)[:] = np.fft.rfft(rows[:, : self.fft_size])
        return self.download(memory)

    def _rows(self, memory: np.ndarray) -> np.ndarray:
        return memory[: CHUNKS * self.buffer_floats].reshape(-1, self.row_floats)
