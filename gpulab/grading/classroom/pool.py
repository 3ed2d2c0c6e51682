"""Grades several submissions at a time, each in a process of its own.

A pool of threads starts and watches the processes. In a pool of processes, one worker's death
would fail every submission that is waiting, and a worker that hangs could not be stopped.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.marking import Autograded, GradingJob, mark
from gpulab.grading.classroom.processes import kill_family
from gpulab.saving import write_whole

_GRACE_SECONDS = 300
_POLL_SECONDS = 0.2
_MOST_TEMP_PATH_BYTES = 70
"""A fork server's socket lies 32 bytes below the temporary folder, and its path may have 103."""

_context: "multiprocessing.context.SpawnContext | multiprocessing.context.ForkServerContext"
if sys.platform == "win32" or len(os.fsencode(tempfile.gettempdir())) > _MOST_TEMP_PATH_BYTES:
    _context = multiprocessing.get_context("spawn")
else:  # nbgrader takes seconds to import. A fork server pays that once.
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload([__name__, f"{__package__}.preloading"])


def mark_all(jobs: dict[str, GradingJob], workers: int) -> Generator[tuple[str, Autograded]]:
    """Each job's key and result, as they finish. Closing the generator stops those that run."""
    pool, stop = ThreadPoolExecutor(workers), threading.Event()
    try:
        keys = {pool.submit(_mark_in_process, job, stop): key for key, job in jobs.items()}
        for future in as_completed(keys):
            yield keys[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()


def _mark_in_process(job: GradingJob, stop: threading.Event) -> Autograded:
    seconds = job.limits.notebook_seconds + job.limits.cell_seconds + _GRACE_SECONDS
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory(prefix="gpulab-", ignore_cleanup_errors=True) as scratch:
        saved = Path(scratch, "report")
        process = _context.Process(target=_work, args=(job, saved), daemon=True)
        process.start()
        while process.is_alive() and time.monotonic() < deadline and not stop.is_set():
            process.join(_POLL_SECONDS)
        if process.is_alive() and process.pid:
            kill_family(process.pid)
            process.join()
            return Autograded(failure="its process did not finish.")
        if not saved.exists():
            return Autograded(failure=f"its process died ({process.exitcode}).")
        return Autograded(**json.loads(saved.read_bytes()))


def _work(job: GradingJob, saved: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us.
    tempfile.tempdir = str(saved.parent)
    try:
        result = mark(job, saved.parent)
    except (GpuLabError, OSError) as error:
        result = Autograded(failure=str(error))
    write_whole(saved, json.dumps(asdict(result)).encode())
