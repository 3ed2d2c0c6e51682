"""What the engine may ask of an output."""

from abc import ABC, abstractmethod
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np


class Sink(ABC):
    """An output, which takes the stored bytes of one array in any order."""

    stored_dtype: np.dtype
    """With the byte order to be stored. The GPU does the swapping."""
    stored: np.ndarray | None = None
    """All the stored bytes as one flat view, where they lie side by side in memory."""
    value: Path | np.ndarray
    """What the caller gets back."""

    @abstractmethod
    def write_from(self, buffer: np.ndarray, start: int) -> None:
        """Store all of `buffer` (uint8) from stored byte `start`.

        Blocks, with the GIL released. Any number of threads may call it at once.
        """

    @abstractmethod
    def commit(self) -> None:
        """Every byte is written: make the result the caller's."""

    @abstractmethod
    def discard(self, cause: BaseException) -> None:
        """The run has failed: undo what can be undone. No write may be under way."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, cause: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if cause is not None:
            self.discard(cause)
            return
        try:
            self.commit()
        except BaseException as failure:
            self.discard(failure)
            raise
