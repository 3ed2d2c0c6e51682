"""Small launches that run on either device, for tests of the Device interface."""

from gpulab.devices.launches import LibraryCall
from gpulab.schedule.work import KernelWork


def _double(x, out):
    out[...] = x
    out *= 2


def doubling(x, out, float32_ops=0):
    """out = 2 * x"""
    work = KernelWork(
        max(1, x.size // 256), 256, memory_bytes=2 * x.nbytes, float32_ops=float32_ops
    )
    return LibraryCall("double", _double, _double, (x, out), (1,), work)
