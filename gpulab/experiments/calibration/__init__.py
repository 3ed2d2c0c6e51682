"""Measure this machine's GPU, link and host, and make a profile of them."""

from gpulab.experiments.calibration.run import calibrate

__all__ = ["calibrate"]
