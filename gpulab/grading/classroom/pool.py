"""Several submissions at a time, each in a process that can die without harm to the others."""

import json
import multiprocessing
import shutil
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator
from dataclasses import asdict, dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.marking import Job, mark
from gpulab.grading.classroom.processes import kill_family
from gpulab.grading.classroom.steps.reporting import SubmissionReport

FAILED = "failed"
"""The status where grading itself went wrong. There is no score, and the next run tries again."""

_GRACE_SECONDS = 300

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:  # nbgrader takes seconds to import. A fork server pays that once.
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload([__name__])


@dataclass(frozen=True)
class _Running:
    key: str
    process: BaseProcess
    scratch: Path
    deadline: float


def mark_all(jobs: dict[str, Job], workers: int) -> Generator[tuple[str, SubmissionReport]]:
    """Each job's key and report, as they finish. Closing the generator stops those that run."""
    waiting = deque(jobs.items())
    running: list[_Running] = []
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                running.append(_start(*waiting.popleft()))
            wait([one.process.sentinel for one in running], timeout=1)
            for one in [*running]:
                if not one.process.is_alive() or time.monotonic() > one.deadline:
                    running.remove(one)
                    yield one.key, _finish(one)
    finally:
        for one in running:
            _finish(one)


def _start(key: str, job: Job) -> _Running:
    scratch = Path(tempfile.mkdtemp(prefix="gpulab-"))
    process = _context.Process(target=_work, args=(job, scratch), daemon=True)
    try:
        process.start()
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    seconds = job.limits.notebook_seconds + job.limits.cell_seconds + _GRACE_SECONDS
    return _Running(key, process, scratch, time.monotonic() + seconds)


def _work(job: Job, scratch: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us.
    tempfile.tempdir = str(scratch)
    try:
        report = mark(job, scratch)
    except (GpuLabError, OSError) as error:
        report = SubmissionReport(FAILED, [f"Grading failed: {error}"])
    (scratch / "report").write_text(json.dumps(asdict(report)))


def _finish(one: _Running) -> SubmissionReport:
    try:
        if one.process.is_alive() and one.process.pid:
            kill_family(one.process.pid)
            one.process.join()
            return SubmissionReport(FAILED, ["Grading failed: its process did not finish."])
        if one.process.exitcode != 0:
            return SubmissionReport(
                FAILED, [f"Grading failed: its process died ({one.process.exitcode})."]
            )
        return SubmissionReport.from_dict(json.loads((one.scratch / "report").read_text()))
    finally:
        shutil.rmtree(one.scratch, ignore_errors=True)
