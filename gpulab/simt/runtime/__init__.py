"""The kernel runtime: runs a `Program` on many threads in lockstep, and checks and counts it.

It knows no source language. A front end calls it to load, store, do an atomic operation, meet a
barrier and talk across a warp.
"""
