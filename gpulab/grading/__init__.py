"""Checks for exercises, and a learner's progress through them. docs/exercises.md is the guide."""

from gpulab.grading.checks import SEED_VARIABLE, check
from gpulab.grading.device import PROFILE_NAME
from gpulab.grading.failure import CheckError
from gpulab.grading.run import Run
from gpulab.grading.tracking.table import progress
from gpulab.grading.trial import Trial

__all__ = ["PROFILE_NAME", "SEED_VARIABLE", "CheckError", "Run", "Trial", "check", "progress"]
