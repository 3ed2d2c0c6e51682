"""The chunk loop again, for a file that is only read, with no Python in it. Linux only.

One thread making every CUDA call cannot keep up with the link, and Python threads that each make
their own fight over the GIL. So each reader here runs a compiled loop. It claims the next piece of
the file and reads it into the ring; whoever completes a chunk uploads it and launches its kernels.
Sharing chunks keeps the ring small enough to stay in the CPU's cache, and the uploads large.

It has no plan of its own. It asks the ring what the portable loop would do with a few chunks,
and writes that down as numbers. Every number grows in a straight line with the chunk's slot and
its turn in that slot, so those few give all the others.
"""

import ctypes
import errno
import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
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

_DONE, _READ_FAILED, _CUDA_FAILED = range(3)
_OFFSET, _NBYTES, _TARGET = range(3)
_FUNCTION, _BLOCKS, _THREADS, _ARGUMENTS = range(4)
_EINTR, _CLOCK = errno.EINTR, time.CLOCK_MONOTONIC
_POLL_SECONDS = 0.1


class Libc(NamedTuple):
    """Addresses of C functions."""

    pread64: int
    clock_gettime: int
    sched_yield: int
    usleep: int
    memcpy: int
    errno_location: int


class Script(NamedTuple):
    """Chunk `turn * depth + slot` is `first + slot * by_slot + turn * by_turn`.

    A chunk's words are its offset in the file, its length and its target; then for each launch a
    function, a grid, a block and the arguments.
    """

    first: np.ndarray
    by_slot: np.ndarray
    by_turn: np.ndarray
    last: np.ndarray
    """The last chunk, which is short."""
    launches: np.ndarray
    """Where each launch's words begin."""
    slots: np.ndarray
    """For each slot of the ring: its buffer, its event and its stream."""
    chunks: int
    pieces: int
    """In each chunk."""
    fd: int
    context: int


class Board(NamedTuple):
    """Counters that all threads share."""

    stop: np.ndarray
    claimed: np.ndarray
    """Pieces that have a reader."""
    filled: np.ndarray
    """By slot: pieces read into it so far."""
    issued: np.ndarray
    """By slot: chunks uploaded from it so far."""
    stamps: np.ndarray
    """For each traced piece: its reader and bytes, then three times as seconds and nanoseconds."""


def prepare(ring: Ring, source: Source, driver: Driver) -> Callable[[Callable[[int], None]], None]:
    """Compile what is needed. The result runs the job, and tells a callback the chunks done."""
    plan, script = ring.plan, _script(ring, source, driver)
    traced = plan.chunks * plan.pieces if driver.tracing else 0
    shapes = 1, 1, plan.depth, plan.depth, (min(traced, MAX_SPANS), 4, 2)
    board = Board(*(np.zeros(shape, np.int64) for shape in shapes))
    arguments = script, board, driver.calls, libc()
    if not _read_pieces.signatures:
        _read_pieces.compile(tuple(map(numba.typeof, (0, *arguments))))

    def read() -> None:
        outcome, code = _read_pieces(threading.get_ident(), *arguments)
        if outcome != _DONE:
            board.stop[0] = 1  # or the others would wait for this reader's piece
            raise driver.error(code) if outcome == _CUDA_FAILED else _read_error(source, code)

    def run(progress: Callable[[int], None]) -> None:
        try:
            readers = [ring.threads.submit(read) for _ in range(plan.readers)]
            while wait(readers, _POLL_SECONDS).not_done:
                progress(int(board.issued.sum()))
        finally:
            board.stop[0] = 1
        for reader in readers:
            reader.result()
        progress(plan.chunks)
        ring.drain()
        _report(ring, board.stamps, driver)

    return run


@functools.cache
def libc() -> Libc:
    functions = map(ctypes.CDLL(None).__getitem__, (*Libc._fields[:-1], "__errno_location"))
    return Libc(*(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions))


def _read_error(source: Source, code: int) -> GpuLabError:
    if not code:
        return source.shrunk_error()
    return GpuLabError(f"Cannot read {source.name}: {os.strerror(code)}. Check the disk.")


def _report(ring: Ring, stamps: np.ndarray, driver: Driver) -> None:
    for piece, ((thread, nbytes), *moments) in enumerate(stamps.tolist()):
        chunk, times = piece // ring.plan.pieces, (s + ns / 1e9 for s, ns in moments)
        driver.report(Stamp(chunk, ring.stream(chunk), nbytes, thread, *times))


def _script(ring: Ring, source: Source, driver: Driver) -> Script:
    assert source.file is not None
    plan, (fd, data_offset) = ring.plan, source.file

    def words(chunk: int) -> tuple[np.ndarray, list[int]]:
        work, starts = ring.work(chunk), []
        offset, (target,) = data_offset + ring.source_bytes(chunk, 0).start, work.uploads
        row = [offset, target.nbytes, driver.address(target)]
        for launch in work.launches:
            assert isinstance(launch, RawLaunch)
            starts.append(len(row))
            row += [driver.handle(launch.function), launch.work.blocks, launch.work.block_threads]
            row += [_word(argument, driver) for argument in launch.args]
        return np.array(row, np.uint64).view(np.int64), starts

    (first, starts), (second, _), (next_turn, _), (last, _) = map(
        words, (0, 1, plan.depth, plan.chunks - 1)
    )
    slots = [
        (driver.address(slot.inputs[0]), *map(driver.handle, (slot.uploaded, ring.stream(chunk))))
        for chunk, slot in enumerate(ring.slots)
    ]
    tables = (np.array(table, np.int64) for table in (starts, slots))
    steps = first, second - first, next_turn - first, last
    return Script(*steps, *tables, plan.chunks, plan.pieces, fd, driver.context)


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


@intrinsic
def _add(typing_context: Any, counters: Any, index: Any, amount: Any) -> Any:
    """`counters[index] += amount` as one atomic step. Gives the old value."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counters)(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [values[1]]), values[2], "seq_cst")

    return numba.int64(counters, numba.int64, numba.int64), generate


@numba.njit(nogil=True, cache=True)
def _read_pieces(thread: int, script: Script, board: Board, cuda: Any, c: Libc) -> tuple[int, int]:
    """One reader. Returns how it ended, and an error code."""
    words = np.empty_like(script.first)
    pointers = np.int64(words.ctypes.data) + 8 * np.arange(words.size)
    status = np.int32(_call(cuda.cuCtxSetCurrent, (script.context,)))
    while status == 0:
        piece = _add(board.claimed, 0, 1)
        chunk, part = divmod(piece, script.pieces)
        turn, slot = divmod(chunk, len(script.slots))
        buffer, event, stream = script.slots[slot]

        # Two waits, or the read would overwrite the slot's last chunk: until that chunk's upload
        # has been queued, and then until it has left.
        if chunk >= script.chunks or not _await_turn(c, board, slot, turn):
            break
        status = np.int32(_call(cuda.cuEventSynchronize, (event,)))
        if status:
            break

        for i in range(words.size):
            step = slot * script.by_slot[i] + turn * script.by_turn[i]
            words[i] = script.last[i] if chunk == script.chunks - 1 else script.first[i] + step
        start = words[_NBYTES] * part // script.pieces
        nbytes = words[_NBYTES] * (part + 1) // script.pieces - start
        _stamp(c, board.stamps, piece, 1)
        outcome, code = _fill(c, script.fd, buffer + start, nbytes, words[_OFFSET] + start)
        if outcome != _DONE:
            return outcome, code
        _stamp(c, board.stamps, piece, 2)

        if _add(board.filled, slot, 1) + 1 == (turn + 1) * script.pieces:
            status = _issue(cuda, words, pointers, script.launches, buffer, event, stream)
            _add(board.issued, slot, np.int64(status == 0))
            _stamp(c, board.stamps, piece, 3)
        if piece < len(board.stamps):
            board.stamps[piece, 0, 0], board.stamps[piece, 0, 1] = thread, nbytes
    return (_CUDA_FAILED if status else _DONE), int(status)


@numba.njit(nogil=True, cache=True)
def _await_turn(c: Libc, board: Board, slot: int, turn: int) -> bool:
    """False if the run is stopped first. A short wait spins; a long one, for a disk, sleeps."""
    tries = 0
    while not _add(board.stop, 0, 0):
        if _add(board.issued, slot, 0) == turn:
            return True
        tries += 1
        _call(c.sched_yield if tries < 1000 else c.usleep, (100,))
    return False


@numba.njit(nogil=True, cache=True)
def _fill(c: Libc, fd: int, buffer: int, nbytes: int, offset: int) -> tuple[int, int]:
    """`pread` may deliver less than it was asked for, or be interrupted. Code 0: the file ended."""
    filled = 0
    while filled < nbytes:
        got = _call(c.pread64, (fd, buffer + filled, nbytes - filled, offset + filled))
        if got > 0:
            filled += got
            continue
        code = np.zeros(1, np.int32)
        if got < 0:
            _call(c.memcpy, (code.ctypes.data, _call(c.errno_location, ()), 4))
        if code[0] != _EINTR:
            return _READ_FAILED, int(code[0])
    return _DONE, 0


@numba.njit(nogil=True, cache=True)
def _issue(
    cuda: Any, words: Any, pointers: Any, launches: Any, buffer: int, event: int, stream: int
) -> np.int32:
    """Queue the chunk's upload and its kernels. Returns the first status that is not 0."""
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
def _stamp(c: Libc, stamps: np.ndarray, piece: int, moment: int) -> None:
    """The clock behind `time.perf_counter`."""
    if piece < len(stamps):
        _call(c.clock_gettime, (_CLOCK, stamps[piece, moment].ctypes.data))
