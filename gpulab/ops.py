"""What `gpulab.process` can do to each chunk."""

from gpulab.engine.ops.fft import RFFT
from gpulab.engine.ops.linear import Axpb, Saxpy
from gpulab.engine.ops.mapping import Map
from gpulab.engine.ops.simple import Copy, Stats
from gpulab.kernels.engine.stats import Summary

__all__ = ["RFFT", "Axpb", "Copy", "Map", "Saxpy", "Stats", "Summary"]
