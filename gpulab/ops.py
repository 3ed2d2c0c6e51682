"""What `gpulab.process` can do to each chunk."""

from gpulab.engine.ops.fft import FFT, RFFT
from gpulab.engine.ops.histogram import Histogram
from gpulab.engine.ops.linear import Axpb, Saxpy
from gpulab.engine.ops.mapping import Map
from gpulab.engine.ops.reduce import Reduce
from gpulab.engine.ops.simple import Copy
from gpulab.engine.ops.spectrum import Spectrum
from gpulab.engine.ops.stats import Stats
from gpulab.kernels.engine.stats import Summary

__all__ = [
    "FFT",
    "RFFT",
    "Axpb",
    "Copy",
    "Histogram",
    "Map",
    "Reduce",
    "Saxpy",
    "Spectrum",
    "Stats",
    "Summary",
]
