"""The state of threads that run in lockstep: their values, their memory, and checks on both."""
