"""`check`: runs one statement of what must hold, on several draws of its inputs."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from types import FunctionType

import numpy as np

from gpulab.devices.current import use
from gpulab.errors import GpuLabError
from gpulab.grading.device import GradingDevice
from gpulab.grading.display import send_diagnosis, show_picture
from gpulab.grading.exceptions import as_failure
from gpulab.grading.failure import BrokenCheckError, CheckError, NotRunError
from gpulab.grading.hints import hint_for
from gpulab.grading.tracking.guiding import RunningCheck
from gpulab.grading.trial import Trial
from gpulab.grading.with_cupy import virtual_cupy
from gpulab.leniency import always_raised
from gpulab.simt import total_budget, work_budget

SEED_VARIABLE = "GPULAB_GRADING_SEED"

_DEFAULT_SEED = "gpulab"
_STEPS = 10_000_000
"""Some seconds of interpreting, so that this count stops a slow answer before any clock does."""
_LAUNCH_STEPS = 50_000_000
"""Stops an endless loop in a kernel within about a second."""


def check(
    test: Callable[[Trial], object],
    *,
    hidden: bool = False,
    trials: int = 3,
    steps: int = _STEPS,
    detailed: bool = False,
) -> None:
    """Call `test` with each of `trials` new `Trial`s. Raises `CheckError` at the first failure.

    The first paragraph of its docstring is the goal. The rest is what to think about after a
    failure that `Trial.hint` has no hint for. A `hidden` check draws other inputs, from the seed in
    GPULAB_GRADING_SEED. `steps` is the work budget of all its kernels together. A `detailed` check
    predicts times with the full kernel model, which knows caches, atomics and CuPy's calls.
    """
    if not inspect.isfunction(test) or not isinstance(trials, int) or trials < 1:
        raise GpuLabError("check takes a function of one Trial, and a number of trials above 0.")
    if not isinstance(steps, int | float) or not steps >= 1:
        raise GpuLabError(f"steps is {steps!r}. Give a positive number, or leave it out.")
    running = RunningCheck.of(test.__name__)
    try:
        if running and (step := running.missing_step()):
            raise NotRunError(step)
        with always_raised(), total_budget(steps), work_budget(_LAUNCH_STEPS):
            _try_each(test, hidden, trials, detailed)
    except CheckError as failure:
        if running:
            running.fail(failure)
        else:
            send_diagnosis(failure)
            show_picture(failure)
        raise
    print(f"Passed{' on hidden inputs' * hidden}: {_goal_and_advice(test)[0]}")
    if running:
        running.record(passed=True)


def _try_each(test: FunctionType, hidden: bool, trials: int, detailed: bool) -> None:
    for number in range(trials):
        device = GradingDevice(detailed=detailed)
        trial = Trial(device, _generator(test.__name__, number, hidden), hidden=hidden)
        # To nbgrader, any text on stderr is a failure, even a warning from right code.
        with use(device), redirect_stderr(sys.stdout), virtual_cupy(test):
            _try(test, trial)
        if not trial._statements:
            raise BrokenCheckError(
                f"{test.__name__} states nothing, so any answer would pass. Call `expect`, or "
                "another statement, on the Run that its trial returns."
            )


def _try(test: FunctionType, trial: Trial) -> None:
    try:
        test(trial)
    except (Exception, SystemExit) as error:
        failure = as_failure(error, trial, test)
        failure.goal, advice = _goal_and_advice(test)
        failure.think = failure.think or hint_for(failure.kind, trial._hints, advice)
        failure.call = (failure.call or trial._last_call) + "  (a hidden input)" * trial._hidden
        raise failure from None


def _goal_and_advice(test: Callable[[Trial], object]) -> tuple[str, str]:
    goal, _, advice = (inspect.getdoc(test) or test.__name__).partition("\n\n")
    return " ".join(goal.split()), " ".join(advice.split())


def _generator(name: str, number: int, hidden: bool) -> np.random.Generator:
    """A hash, so that inputs which a failure shows tell nothing of the seed."""
    seed = f"hidden {os.environ.get(SEED_VARIABLE) or _DEFAULT_SEED}" if hidden else "visible"
    digest = hashlib.sha256(f"{name} {number} {seed}".encode(errors="surrogatepass")).digest()
    return np.random.default_rng(int.from_bytes(digest))
