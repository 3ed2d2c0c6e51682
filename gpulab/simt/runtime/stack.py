"""Room on Python's stack for deeply nested kernels."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()


@contextmanager
def deeper_stack(frames: int) -> Iterator[None]:
    """Raise the recursion limit by `frames` inside a `with` block, and then put it back."""
    with _LOCK:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)
    try:
        yield
    finally:
        with _LOCK:
            sys.setrecursionlimit(sys.getrecursionlimit() - frames)
