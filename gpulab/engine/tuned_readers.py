"""The tuned path's threads: compiled code that reads pieces of a file and calls the driver.

Each takes a piece and reads it into the ring; whoever completes a chunk uploads it and launches its
kernels. Numba renews its cache when this file changes, so all that the code depends on is here.
"""

import errno
import time
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpulab.devices.driver import DriverCalls
from gpulab.engine.settings import MAX_READERS
from gpulab.timeline import MAX_SPANS

_OFFSET, _NBYTES, _TARGET, _LAUNCHES = range(4)
_LENGTH, _FUNCTION, _BLOCKS, _THREADS, ARGUMENTS = range(5)  # from the start of a launch's words
CUDA_FAILED, READ_FAILED, SHRANK = 1, 2, 3
_EINTR, _MONOTONIC, _REALTIME = errno.EINTR, time.CLOCK_MONOTONIC, time.CLOCK_REALTIME
POLL_NANOSECONDS = 100_000_000
_MAX_WORDS, _MAX_SLOTS = 64, 2 * MAX_READERS
LIBC = (
    *("pread64", "clock_gettime", "sched_yield", "usleep", "memcpy", "__errno_location"),
    *("pthread_create", "pthread_self", "pthread_timedjoin_np"),
)

# A thread is started with one pointer, so all that the readers share is one record.
RUN = np.dtype(
    [
        *((name.lstrip("_"), "i8") for name in (*DriverCalls._fields, *LIBC)),  # C functions
        *((name, "i8") for name in ("context", "fd", "chunks", "pieces", "depth", "readers")),
        *((name, "i8", _MAX_WORDS) for name in ("first", "by_slot", "by_turn", "last")),
        *((name, "i8", _MAX_SLOTS) for name in ("buffers", "events", "streams")),
        # By slot: times it was taken and found free, pieces read into it, and chunks uploaded.
        *((name, "i8", _MAX_SLOTS) for name in ("taken", "opened", "filled", "issued")),
        *((name, "i8", (1,)) for name in ("numbered", "claimed", "stop")),
        *((name, "i8") for name in ("traced", "started", "joined", "failure", "code")),
        ("threads", "i8", MAX_READERS),
        ("deadline", "i8", 2),
        # For each traced piece: its thread and bytes, then three times as seconds and nanoseconds.
        ("stamps", "i8", (MAX_SPANS, 4, 2)),
    ],
    align=True,
)
_RECORD = numba.from_dtype(RUN)  # In a signature, so that a new layout is a new cache entry.
_SHARED = _RECORD[::1]
_compiled = numba.njit(nogil=True, cache=True)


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


@_compiled
def _fail(run: Any, failure: int, code: int) -> bool:
    """Stop every reader. The first to fail is the one that is reported."""
    if _add(run.stop, 0, 1) == 0:
        run.failure, run.code = failure, code
    return False


@_compiled
def _cuda(run: Any, function: int, arguments: Any) -> bool:
    """Like every step below: whether to go on."""
    status = np.int32(_call(function, arguments))
    return status == 0 or _fail(run, CUDA_FAILED, status)


@_compiled
def _await(run: Any, counters: Any, slot: int, count: int) -> bool:
    """A short wait spins; a long one, as for a disk, sleeps."""
    tries = 0
    while not _add(run.stop, 0, 0):
        if _add(counters, slot, 0) == count:
            return True
        tries += 1
        _call(run.sched_yield if tries < 1000 else run.usleep, (100,))
    return False


@_compiled
def _await_slot(run: Any, slot: int, turn: int, part: int) -> bool:
    """Or the read would overwrite the slot's last chunk: its upload must be queued, then done.

    One of the chunk's readers asks the driver and the rest wait for that one, sparing its lock.
    """
    if part > 0:
        return _await(run, run.opened, slot, turn + 1)
    free = _await(run, run.issued, slot, turn)
    free = free and _cuda(run, run.cuEventSynchronize, (run.events[slot],))
    _add(run.opened, slot, np.int64(free))
    return free


@_compiled
def _fill(run: Any, buffer: int, nbytes: int, offset: int) -> bool:
    """`pread` may deliver less than it was asked for, or be interrupted."""
    filled, code = 0, np.zeros(1, np.int32)
    while filled < nbytes:
        got = _call(run.pread64, (run.fd, buffer + filled, nbytes - filled, offset + filled))
        if got == 0:
            return _fail(run, SHRANK, 0)
        if got < 0:
            _call(run.memcpy, (code.ctypes.data, _call(run.errno_location, ()), 4))
            if code[0] != _EINTR:
                return _fail(run, READ_FAILED, code[0])
        filled += max(got, 0)
    return True


@_compiled
def _issue(run: Any, slot: int, words: np.ndarray, pointers: np.ndarray) -> bool:
    """Queue the chunk's upload and its kernels."""
    stream, at = run.streams[slot], _LAUNCHES
    upload = words[_TARGET], run.buffers[slot], words[_NBYTES], stream
    queued = _cuda(run, run.cuMemcpyHtoDAsync_v2, upload)
    queued = queued and _cuda(run, run.cuEventRecord, (run.events[slot], stream))
    while queued and words[at + _LENGTH]:
        shape = words[at + _FUNCTION], words[at + _BLOCKS], 1, 1, words[at + _THREADS], 1, 1
        arguments = pointers[at + ARGUMENTS :].ctypes.data
        queued = _cuda(run, run.cuLaunchKernel, (*shape, 0, stream, arguments, 0))
        at += words[at + _LENGTH]
    _add(run.issued, slot, np.int64(queued))
    return queued


@_compiled
def _stamp(run: Any, piece: int, moment: int) -> None:
    """By the clock behind `time.perf_counter`."""
    if piece < run.traced:
        _call(run.clock_gettime, (_MONOTONIC, run.stamps[piece, moment].ctypes.data))


@_compiled
def _claim(run: Any, reader: int) -> int:
    """The next piece for this reader, or -1 if the others will see to the rest.

    Pieces of a shared chunk go to whoever is free. Whole chunks go to the reader in whose cache
    their slot lies, unless it is two turns behind: a slow core would hold up the end of the run.
    """
    if run.pieces > 1:
        piece = _add(run.claimed, 0, 1)
        return piece if piece < run.chunks * run.pieces else -1
    while True:
        best, least = -1, np.inf
        for slot in range(run.depth):
            turn = run.taken[slot]
            rank = turn + 1.5 * (slot % run.readers != reader)
            if rank < least and turn == run.issued[slot] and turn * run.depth + slot < run.chunks:
                best, least = slot, rank
        if best < 0:
            return -1
        # If another reader got there first, this one has the slot's next turn, and waits for it.
        chunk = _add(run.taken, best, 1) * run.depth + best
        if chunk < run.chunks:
            return chunk


@_compiled
def _read_piece(run: Any, piece: int, words: np.ndarray, pointers: np.ndarray) -> bool:
    chunk, part = divmod(piece, run.pieces)
    turn, slot = divmod(chunk, run.depth)
    if not _await_slot(run, slot, turn, part):
        return False
    for i in range(_MAX_WORDS):
        step = slot * run.by_slot[i] + turn * run.by_turn[i]
        words[i] = run.last[i] if chunk == run.chunks - 1 else run.first[i] + step
    start = words[_NBYTES] * part // run.pieces
    nbytes = words[_NBYTES] * (part + 1) // run.pieces - start
    if piece < run.traced:
        run.stamps[piece, 0, 0], run.stamps[piece, 0, 1] = _call(run.pthread_self, ()), nbytes
    _stamp(run, piece, 1)
    if not _fill(run, run.buffers[slot] + start, nbytes, words[_OFFSET] + start):
        return False
    _stamp(run, piece, 2)
    if _add(run.filled, slot, 1) + 1 < (turn + 1) * run.pieces:
        return True  # Another reader will complete the chunk.
    queued = _issue(run, slot, words, pointers)
    _stamp(run, piece, 3)
    return queued


@numba.cfunc(numba.intp(numba.types.CPointer(_RECORD)), cache=True)
def reader_thread(shared: Any) -> int:
    run, words = numba.carray(shared, 1)[0], np.zeros(_MAX_WORDS, np.int64)
    pointers = np.int64(words.ctypes.data) + 8 * np.arange(_MAX_WORDS)
    reader = _add(run.numbered, 0, 1)
    going = _cuda(run, run.cuCtxSetCurrent, (run.context,))
    while going:
        piece = _claim(run, reader)
        going = piece >= 0 and _read_piece(run, piece, words, pointers)
    return 0


@numba.njit((_SHARED, numba.int64), nogil=True, cache=True)
def start_all(shared: np.ndarray, reader: int) -> bool:
    """Whether every reader was started."""
    run = shared[0]
    while run.started < run.readers:
        thread = run.threads[run.started :].ctypes.data
        if np.int32(_call(run.pthread_create, (thread, 0, reader, shared.ctypes.data))):
            return False
        run.started += 1
    return True


@numba.njit((_SHARED, numba.int64), nogil=True, cache=True)
def join_all(shared: np.ndarray, nanoseconds: int) -> bool:
    """Whether every reader has ended within that time."""
    run = shared[0]
    _call(run.clock_gettime, (_REALTIME, run.deadline.ctypes.data))
    seconds, run.deadline[1] = divmod(run.deadline[1] + nanoseconds, 1_000_000_000)
    run.deadline[0] += seconds
    while run.joined < run.started:
        thread = run.threads[run.joined]
        if np.int32(_call(run.pthread_timedjoin_np, (thread, 0, run.deadline.ctypes.data))):
            return False
        run.joined += 1
    return True


@numba.njit((_SHARED,), nogil=True, cache=True)
def stop_all(shared: np.ndarray) -> None:
    """Compiled, so that a second Ctrl-C cannot leave readers writing into freed memory."""
    _add(shared[0].stop, 0, 1)
    while not join_all(shared, POLL_NANOSECONDS):
        pass
