"""`cuda.vectorize` and `cuda.guvectorize`: kernels made from a function of one item, or one row."""

from gpulab.cuda.ufuncs.elementwise import vectorize
from gpulab.cuda.ufuncs.generalized import guvectorize

__all__ = ["guvectorize", "vectorize"]
