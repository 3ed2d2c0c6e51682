"""The Numba front end: compiles a `@cuda.jit` function to a `Program`, without Numba itself.

`compiler/` types the syntax tree as Numba would and turns it into closures. `library/` builds on
it, and holds what a kernel can call. `frontend.py` puts the two together.
"""
