"""Copying out of a mapped file that may shrink.

To touch a page that the file has lost kills the process with SIGBUS. Linux can make the copy for
us, and answers with an error instead. Windows lets no mapped file shrink. Elsewhere only the
size can be checked, just before each copy.
"""

import ctypes
import errno
import functools
import mmap
import os
import sys
from collections.abc import Callable

import numpy as np

from gpulab.saving import MOST_BYTES_A_CALL

_IoVec = ctypes.c_size_t * 2  # An address and a length.


def copy_mapped(buffer: np.ndarray, view: np.ndarray, mapping: mmap.mmap, file_stop: int) -> bool:
    """Copy flat bytes that end at byte `file_stop` of the mapped file. False if it has shrunk."""
    if mapping.size() < file_stop:
        return False
    if not _can_guard():
        buffer[:] = view
    elif not _guarded_copy(buffer, view):
        return False
    # Again, because the lost end of the file's last page reads as zeros, with no fault.
    return mapping.size() >= file_stop


def _guarded_copy(buffer: np.ndarray, view: np.ndarray) -> bool:
    done = 0
    while done < view.size:
        nbytes = min(view.size - done, MOST_BYTES_A_CALL)
        target = _IoVec(buffer.ctypes.data + done, nbytes)
        origin = _IoVec(view.ctypes.data + done, nbytes)
        moved = _process_vm_readv()(os.getpid(), target, 1, origin, 1, 0)
        if moved < 0 and (code := ctypes.get_errno()) != errno.EFAULT:
            raise OSError(code, os.strerror(code))
        if moved <= 0:
            return False
        done += moved
    return True


@functools.cache
def _can_guard() -> bool:
    """By trial, since some containers forbid the call."""
    try:
        return sys.platform == "linux" and _guarded_copy(np.empty(1, "u1"), np.ones(1, "u1"))
    except (OSError, AttributeError):
        return False


@functools.cache
def _process_vm_readv() -> Callable[..., int]:
    call = ctypes.CDLL(None, use_errno=True).process_vm_readv
    pointer, number = ctypes.c_void_p, ctypes.c_ulong
    call.argtypes = [ctypes.c_int, pointer, number, pointer, number, number]
    call.restype = ctypes.c_ssize_t
    return call
