"""Room on Python's stack for deeply nested kernels."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()
_FRAMES = 20_000
"""Enough for recursion as deep as a kernel may go, and for any expression that Python compiles."""


@contextmanager
def deeper_stack() -> Iterator[None]:
    """Raise the recursion limit inside a `with` block, and then put it back."""
    with _LOCK:
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES)
    try:
        yield
    finally:
        with _LOCK:
            sys.setrecursionlimit(sys.getrecursionlimit() - _FRAMES)
