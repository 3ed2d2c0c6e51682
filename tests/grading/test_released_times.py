"""Timed checks give the times that gpulab 0.1.0 gave, so a better model moves no grade."""

import pytest

from gpulab import grading
from tests.grading.notebooks import TASKS

# The ideal in ms, and the solution's ratio to it, in each task's first timed run under 0.1.0.
RELEASED = {
    "upload": (0.73, 1.0),
    "pipeline": (14.57, 1.07),
    "pair_pipeline": (16.5, 1.14),
    "save": (14.34, 1.04),
    "fast_saxpy": (0.29, 1.0),
    "stream_file": (37.98, 1.03),
}


class FirstTimedRun(BaseException):
    """Ends the task there. A check would take an Exception for the answer's."""


@pytest.mark.parametrize("task", [task for task in TASKS if task.name in RELEASED], ids=str)
def test_a_solution_takes_the_time_that_it_took(task, monkeypatch):
    def within(run, ratio, ideal_seconds, ideal):
        raise FirstTimedRun(ideal_seconds * 1e3, run.seconds / ideal_seconds)

    monkeypatch.setattr(grading.Run, "within", within)
    with pytest.raises(FirstTimedRun) as timed:
        task.failures(task.solution)
    assert timed.value.args == pytest.approx(RELEASED[task.name], abs=0.01)
