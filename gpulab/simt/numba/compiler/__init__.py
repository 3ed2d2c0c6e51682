"""Types a kernel as Numba would, and turns its syntax tree into functions of a `SimtMachine`."""
