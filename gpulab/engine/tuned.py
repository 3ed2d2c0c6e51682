"""The chunk loop again, for a file that is only read, with no Python in it. Linux only.

One thread making every CUDA call cannot keep up with the link, and Python threads that each make
their own fight over the GIL. So each reader here runs a compiled loop: wait, read, upload, launch.

It has no plan of its own. It asks the ring what the portable loop would do with a few chunks,
and writes that down as numbers. Every number grows in a straight line with the chunk's buffer set
and its turn, so those few give all the others.
"""

import ctypes
import errno
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpulab.devices.driver import Driver, Stamp
from gpulab.devices.launches import RawLaunch
from gpulab.engine.ring import Ring
from gpulab.engine.sources import Source
from gpulab.errors import GpuLabError
from gpulab.timeline import MAX_SPANS

_DONE, _SHRANK, _READ_FAILED, _CUDA_FAILED = range(4)
_OFFSET, _NBYTES, _TARGET = range(3)
_FUNCTION, _BLOCKS, _THREADS, _ARGUMENTS = range(4)
_EINTR, _CLOCK = errno.EINTR, time.CLOCK_MONOTONIC
_POLL_SECONDS = 0.1


class Libc(NamedTuple):
    """Addresses of C functions."""

    pread64: int
    clock_gettime: int
    errno_location: int
    memcpy: int


class Script(NamedTuple):
    """Chunk `turn * readers + reader` is `first + reader * by_reader + turn * by_turn`.

    A chunk's words are its offset in the file, its length and its target; then for each launch a
    function, a grid, a block and the arguments.
    """

    first: np.ndarray
    by_reader: np.ndarray
    by_turn: np.ndarray
    last: np.ndarray
    """The last chunk, which is short."""
    launches: np.ndarray
    """Where each launch's words begin."""
    chunks: int
    readers: int
    slots: np.ndarray
    """For each slot of the ring: its buffer, its event and its stream."""
    fd: int
    context: int


class Board(NamedTuple):
    """What the readers and the calling thread tell each other."""

    stop: np.ndarray
    done: np.ndarray
    """Chunks finished, by reader."""
    stamps: np.ndarray
    """For each chunk that is traced: three times, as seconds and nanoseconds."""


def prepare(ring: Ring, source: Source, driver: Driver) -> Callable[[Callable[[int], None]], None]:
    """Compile what is needed. The result runs the job, and tells a callback the chunks done."""
    plan, script = ring.plan, _script(ring, source, driver)
    traced = min(plan.chunks, MAX_SPANS) if driver.tracing else 0
    board = Board(*(np.zeros(shape, np.int64) for shape in (1, plan.readers, (traced, 3, 2))))
    arguments = script, board, driver.calls, libc()
    _read_chunks(plan.chunks, *arguments)  # a reader with no chunks, to get the loop compiled
    threads = [0] * plan.readers

    def read(reader: int) -> None:
        threads[reader] = threading.get_ident()
        outcome, code = _read_chunks(reader, *arguments)
        if outcome == _CUDA_FAILED:
            raise driver.error(code)
        if outcome == _READ_FAILED:
            raise GpuLabError(
                f"Cannot read {source.name}: {os.strerror(code)}. Check the disk and try again."
            )
        if outcome == _SHRANK:
            raise source.shrunk_error()

    def run(progress: Callable[[int], None]) -> None:
        with ThreadPoolExecutor(plan.readers, "gpulab") as pool:
            try:
                pending = {pool.submit(read, reader) for reader in range(plan.readers)}
                while pending:
                    finished, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    progress(int(board.done.sum()))
            finally:
                board.stop[0] = 1
        ring.drain()
        for chunk, times in enumerate((board.stamps @ (1, 1e-9)).tolist()):
            nbytes, thread = (
                plan.items_in(chunk) * ring.job.item_bytes,
                threads[chunk % plan.readers],
            )
            driver.report(Stamp(chunk, ring.stream(chunk), nbytes, thread, *times))

    return run


def libc() -> Libc:
    library = ctypes.CDLL(None)
    functions = (
        library[name] for name in ("pread64", "clock_gettime", "__errno_location", "memcpy")
    )
    return Libc(*(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions))


def _script(ring: Ring, source: Source, driver: Driver) -> Script:
    assert source.file is not None
    plan, (fd, data_offset) = ring.plan, source.file

    def words(chunk: int) -> tuple[np.ndarray, list[int]]:
        work, starts = ring.work(chunk), []
        (target,) = work.uploads
        row = [
            data_offset + ring.source_bytes(chunk, 0).start,
            target.nbytes,
            driver.address(target),
        ]
        for launch in work.launches:
            assert isinstance(launch, RawLaunch)
            starts.append(len(row))
            row += [driver.handle(launch.function), launch.work.blocks, launch.work.block_threads]
            row += [_word(argument, driver) for argument in launch.args]
        return np.array(row, np.uint64).view(np.int64), starts

    (first, starts), (second, _), (next_turn, _), (last, _) = map(
        words, (0, 1, plan.readers, plan.chunks - 1)
    )
    slots = [
        (
            driver.address(slot.inputs[0]),
            driver.handle(slot.uploaded),
            driver.handle(ring.stream(i)),
        )
        for i, slot in enumerate(ring.slots)
    ]
    steps = first, second - first, next_turn - first, last, np.array(starts, np.int64)
    return Script(*steps, plan.chunks, plan.readers, np.array(slots, np.int64), fd, driver.context)


def _word(argument: Any, driver: Driver) -> int:
    """A kernel reads a narrow scalar from the low end of its word."""
    if isinstance(argument, np.generic):
        return int.from_bytes(argument.tobytes(), "little")
    return driver.address(argument)


@intrinsic
def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`. Every argument, and the result, travels as 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = [
            context.cast(builder, builder.extract_value(values[1], index), kind, numba.int64)
            for index, kind in enumerate(arguments)
        ]
        function = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(words))
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), words)

    return numba.int64(address, arguments), generate


@numba.njit(nogil=True, cache=True)
def _read_chunks(reader: int, script: Script, board: Board, cuda: Any, c: Libc) -> tuple[int, int]:
    """One reader's share. It owns two slots, and reads into one while the other is uploaded."""
    words = np.empty_like(script.first)
    pointers = np.int64(words.ctypes.data) + 8 * np.arange(words.size)
    status = np.int32(_call(cuda.cuCtxSetCurrent, (script.context,)))
    for chunk in range(reader, script.chunks, script.readers):
        if status or board.stop[0]:
            break
        for i in range(words.size):
            step = reader * script.by_reader[i] + chunk // script.readers * script.by_turn[i]
            words[i] = script.last[i] if chunk == script.chunks - 1 else script.first[i] + step
        slot = script.slots[chunk % len(script.slots)]
        buffer, event, stream = slot[0], slot[1], slot[2]

        # Or the read would overwrite a chunk that is still being uploaded.
        status = np.int32(_call(cuda.cuEventSynchronize, (event,)))
        if status:
            break
        _stamp(c, board.stamps, chunk, 0)
        outcome, code = _fill(c, script.fd, buffer, words[_NBYTES], words[_OFFSET])
        if outcome != _DONE:
            return outcome, code
        _stamp(c, board.stamps, chunk, 1)
        status = _issue(cuda, words, pointers, script.launches, buffer, event, stream)
        _stamp(c, board.stamps, chunk, 2)
        board.done[reader] += 1
    return (_CUDA_FAILED if status else _DONE), int(status)


@numba.njit(nogil=True, cache=True)
def _fill(c: Libc, fd: int, buffer: int, nbytes: int, offset: int) -> tuple[int, int]:
    """`pread` may deliver less than it was asked for, or be interrupted."""
    filled = 0
    while filled < nbytes:
        got = _call(c.pread64, (fd, buffer + filled, nbytes - filled, offset + filled))
        if got == 0:
            return _SHRANK, 0
        if got > 0:
            filled += got
            continue
        location = _call(c.errno_location, ())
        code = np.zeros(1, np.int32)
        _call(c.memcpy, (code.ctypes.data, location, 4))
        if code[0] != _EINTR:
            return _READ_FAILED, int(code[0])
    return _DONE, 0


@numba.njit(nogil=True, cache=True)
def _issue(
    cuda: Any, words: Any, pointers: Any, launches: Any, buffer: int, event: int, stream: int
) -> np.int32:
    upload = words[_TARGET], buffer, words[_NBYTES], stream
    status = np.int32(_call(cuda.cuMemcpyHtoDAsync_v2, upload))
    if status == 0:
        status = np.int32(_call(cuda.cuEventRecord, (event, stream)))
    for at in launches:
        if status == 0:
            shape = words[at + _FUNCTION], words[at + _BLOCKS], 1, 1, words[at + _THREADS], 1, 1
            arguments = np.int64(pointers.ctypes.data) + 8 * (at + _ARGUMENTS)
            status = np.int32(_call(cuda.cuLaunchKernel, (*shape, 0, stream, arguments, 0)))
    return status


@numba.njit(nogil=True, cache=True)
def _stamp(c: Libc, stamps: np.ndarray, chunk: int, moment: int) -> None:
    """The clock behind `time.perf_counter`."""
    if chunk < len(stamps):
        _call(c.clock_gettime, (_CLOCK, stamps[chunk, moment].ctypes.data))
